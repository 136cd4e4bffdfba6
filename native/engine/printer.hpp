// Decoding: finds a word's form and walks it, for its text, its parts, or just its size.
#pragma once

#include <vector>

#include "engine/line.hpp"
#include "engine/table.hpp"

namespace gpuasm {

// A node that the walk passed, other than Seq and Set. Parents come before children.
struct Span {
  const Node* node;
  const Arm* arm;  // the one taken, if the node is a Choice
  int depth;       // how many Operand nodes enclose it
  int start, end;  // in the text
  int64_t value;   // a number, a register's index or a target's address; else the raw field
};

class Printer {
 public:
  // What a walk produces, beside the size. Only `kWords` gives Text nodes a span, and fills `columns`.
  enum Output { kNothing = 0, kText = 1, kSpans = 2, kWords = 4, kEverything = kText | kSpans | kWords };
  enum Result { kPrinted, kNoSpelling, kInvalid };

  explicit Printer(const Engine& engine) : engine_(engine) {}

  // The form of the instruction that starts `code`, or null. Sets `word`, without what follows it.
  template <int kOutput>
  const Form* decode(const uint8_t* code, size_t available, int64_t address);

  // Walks `node`, which is `form`'s or the prefix. `bits` includes the modes.
  template <int kOutput>
  Result walk(const Form& form, const Node* node, const Bits& bits, int64_t address);

  // Walks one more node of the same form with these modes added, and appends its text and spans.
  Result extend(const Node* node, const Bits& modes = {});

  Bits word;
  int size = 0;
  int reach = 0;  // how many bytes `decode` may have looked at: the longest form or arm that it tried
  Line line;
  std::vector<Span> spans;
  std::vector<size_t> columns;    // where the spans of each child of the root start, and last their end
  const Node* culprit = nullptr;  // of the last failure

  size_t mnemonic_start = 0;  // in the text, behind any guard

  // The last Target of the walk.
  bool has_target = false;
  int64_t target = 0;
  size_t target_start = 0, target_end = 0;

 private:
  template <int kOutput>
  Result visit(const Node* node);
  template <int kOutput>
  Result visit_columns(const Seq& root);
  template <int kOutput>
  Result visit_choice(const Choice& choice);
  template <int kOutput>
  Result visit_set(const Set& set);
  template <int kOutput>
  Result visit_leaf(const Node* node, int64_t& value);

  const Engine& engine_;
  const Form* form_ = nullptr;
  int64_t address_ = 0;
  int depth_ = 0, steps_ = 0;
};

}  // namespace gpuasm
