// Decodes a word without walking its form's tree, if a word of the same shape has been decoded before.
//
// Two words have one *shape* if their walks pass the same nodes, so that they differ only in the values of
// their registers and numbers. A walk shows what that takes: some bits must be the same, and a few tests of
// the others, such as "is this offset 0", must come out the same.
#pragma once

#include <deque>

#include "engine/printer.hpp"

namespace gpuasm::shapes {

// One past the last register that an operand names in its file.
struct Reach {
  const Field* field;
  int file;  // its place in `Shapes::files`
  int count, limit;
};

struct Shape {
  struct Pattern {
    Bits mask, value;
  };
  struct Test {
    const Node* leaf;
    bool has_spelling;
  };

  // What makes a word one of these: the dispatch leads it to the same forms, it has `pattern` and none of the
  // `refused`, and it passes the tests.
  const Form* const* candidates = nullptr;
  Pattern pattern;
  size_t longest = 0;  // how many bytes the walk may have looked at
  std::vector<Pattern> refused;
  std::vector<Test> tests;

  const Form* form = nullptr;
  int size = 0;
  int number = -1;  // counts the shapes that are kept, and is -1 for any other
  const Target* target = nullptr;
  std::vector<Reach> reaches;
  std::vector<Span> spans;  // of the first such word. Only a name's value holds for the others
};

// For one thread at a time.
class Shapes {
 public:
  explicit Shapes(const Engine& engine);
  Shapes(const Shapes&) = delete;

  // That of the instruction that starts `code`, or null for data. It lasts until the next call.
  const Shape* find(const Bits& code, size_t available);

  const Engine engine;
  std::vector<std::string_view> files;

 private:
  struct Slot {
    const Shape* shape;
    uint32_t hash;
  };

  const Shape* known(const Bits& word, const Bits& mask, const Form* const* candidates,
                     size_t available) const;
  const Shape* learn(const Bits& word, size_t available, std::vector<Bits>& masks);
  void add_reaches(Shape& shape);
  void keep(Shape& shape);

  Printer printer_;
  std::vector<std::vector<Bits>> masks_;  // of the patterns, by the first form that a word may have
  std::vector<Slot> slots_;               // by the hash of a pattern
  std::deque<Shape> kept_;
  Shape spare_;
};

// Lends a pass the shapes that earlier passes with the same engine have learnt.
class Loan {
 public:
  explicit Loan(const Engine& engine);
  ~Loan();
  Shapes* operator->() const { return shapes_.get(); }

 private:
  std::unique_ptr<Shapes> shapes_;
};

}  // namespace gpuasm::shapes
