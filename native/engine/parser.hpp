// The backtracking parser behind Encoder.
//
// Parsing a line is a depth-first search through a form's tree. `match` takes a node, a position and a
// continuation: a chain of `Next` frames on the C++ stack that says what remains of each enclosing Seq or
// Set. A node that matches pins its bits and resumes the continuation, and undoes its pins if that fails,
// so the only state is the pinned bits and a trail of the decisions that completion must revisit.
//
// At the end of the line, completion (completion.cpp) fills the bits that the text left open, and prints
// the word to prove that it is an instruction of this form.
//
// Errors cost nothing until they happen: a line that fails is parsed again in diagnosing mode. That mode
// notes the furthest position reached and what would fit there, and walks on past a value that is refused,
// at a cost. If the line then parses, the cheapest refusal explains it better than any syntax error.
#pragma once

#include <string>
#include <vector>

#include "engine/encoder.hpp"
#include "engine/printer.hpp"

namespace gpuasm {

class Parser {
 public:
  explicit Parser(const Engine& engine) : engine_(engine), syntax_(engine.syntax()), printer_(engine) {}

  bool encode(std::string_view line, int64_t address, Evaluator& evaluator, Encoded& out);
  Failure diagnose(std::string_view line, int64_t address, Evaluator& evaluator);

 private:
  struct Next {
    const Seq* parent;  // null ends the prefix
    const Next* up;
    uint32_t index = 0;  // of a Seq's next child
    // For a Set: the children matched so far, where the last began, and whether it must be empty.
    uint64_t used = 0;
    size_t mark = 0;
    bool absent = false;
  };

  // A Choice's arm, a Require, a Hidden, a number with a fixup or warning and, when diagnosing, an Operand.
  struct Decision {
    const Node* node;
    size_t position;
    const Arm* arm = nullptr;
    bool symbolic = false;
    uint32_t tag = 0;
    const char* warning = nullptr;
  };

  struct Reading {
    size_t start, end;  // equal if there is no expression
    Value value;
    bool is_marked = false;  // as a label, by the syntax's brackets
  };

  // A scheduling prefix that was read before, and the bits that it pinned.
  struct KnownPrefix {
    std::string text;
    Bits known, bits;
  };

  // What refusing a value costs: the lower, the more likely that the line means this form.
  enum Cost { kRange = 2, kShape = 3, kConflict = 4, kMaxCost = 4 };
  static constexpr size_t kNoMatch = ~size_t(0);

  // encoder.cpp: a whole line.
  bool run(std::string_view line, int64_t address, Evaluator& evaluator, Encoded& out);
  bool read_suffixes(std::string_view line);
  bool read_prefix();
  bool try_forms(const std::vector<const Form*>& forms, size_t start);
  bool apply_annotation();

  // parser.cpp: structure and text.
  bool match(const Node* node, size_t at, const Next* next);
  bool match_node(const Node* node, size_t at, const Next* next);
  bool resume(const Next* next, size_t at);
  bool match_children(const Seq& seq, uint32_t index, size_t at, const Next* next);
  bool match_choice(const Choice& choice, size_t at, const Next* next);
  bool match_names(const Names& names, size_t at, const Next* next);
  bool match_set(const Set& set, uint64_t used, size_t at, const Next* next);
  bool match_absent(const Set& set, uint64_t used, size_t at, const Next* next);
  size_t match_text(std::string_view text, size_t at) const;
  bool follows_operand(size_t at) const;

  // operands.cpp: numbers and registers.
  bool match_number(const Number& number, size_t at, const Next* next);
  bool match_target(const Target& target, size_t at, const Next* next);
  bool match_float(const Float& real, size_t at, const Next* next);
  bool match_const(const Names& names, size_t at, const Next* next);
  bool match_literal(const Literal& literal, size_t at, const Next* next);
  bool match_register(const Register& reg, size_t at, const Next* next);
  size_t read_registers(const Register& reg, size_t at, bool in_list, int64_t& first, int64_t& count);
  size_t read_digits(size_t at, int64_t& value) const;
  Reading read_value(size_t at);
  bool place(const FieldNode& node, uint64_t raw, const Reading& reading, const Next* next,
             const char* warning = nullptr);
  bool place_integer(const FieldNode& node, int64_t value, bool hex, const Reading& reading,
                     const Next* next);

  // completion.cpp
  bool complete(size_t at);
  bool settle(Bits& word, Bits open, int flips);
  const Decision* first_unmet(const Bits& word, Bits& bits);
  bool obeys_rules(const Bits& word);

  // diagnosis.cpp. All but `refuse` return false, for the caller to pass on.
  bool expect(size_t at, std::string_view what) { return diagnosing_ && note_expected(at, what); }
  bool note_expected(size_t at, std::string_view what);
  bool refuse(Cost cost, size_t start, size_t end, std::string message, const Node* node, size_t at,
              const Next* next);
  bool reject(int cost, Failure failure);
  bool give_up(Failure::Kind kind, size_t start, size_t end, std::string message);
  std::string conflict(const Bits& mask, const Bits& value, size_t start, size_t end) const;
  bool blames_prefix(std::string_view line, int64_t address, Evaluator& evaluator, Failure& failure);
  size_t token_end(size_t at) const;

  // Pins `value` in `mask` while `then` runs.
  template <class Then>
  bool pinned(const Bits& mask, const Bits& value, Then then) {
    Bits known = known_, bits = bits_;
    known_ |= mask;
    bits_ |= value;
    if (then()) return true;
    known_ = known;
    bits_ = bits;
    return false;
  }
  // Keeps `decision` on the trail while `node`, if any, and the rest of the line are matched.
  bool decide(Decision decision, const Node* node, size_t at, const Next* next) {
    trail_.emplace_back() = decision;
    if (node ? match(node, at, next) : resume(next, at)) return true;
    trail_.pop_back();
    return false;
  }
  bool agrees(const Bits& mask, const Bits& value) const { return bits_.matches(mask & known_, value); }

  // `text_` ends in a NUL, which is no space, word or text of a table, so scans need no other bound.
  char peek(size_t at) const { return text_[at]; }
  size_t skip_spaces(size_t at) const {
    while (is_space(text_[at])) ++at;
    return at;
  }
  // The character that decides which nodes can match at `at`.
  char lookahead(size_t at) const {
    while (is_space(text_[at]) || (text_[at] == ',' && syntax_.loose_commas)) ++at;
    return text_[at];
  }
  // A quick way to refuse most of the names that start alike, such as all modifiers with their dot.
  bool differs_at_once(std::string_view text, size_t at) const {
    return text.size() > 1 && text[0] == '.' && text_[at] == '.' && text[1] != text_[at + 1] &&
           is_word(text_[at + 1]) && is_word(text[1]);
  }
  bool inside_word(size_t at) const { return at && is_word(text_[at - 1]) && is_word(text_[at]); }
  std::string written(size_t start, size_t end) const {
    return std::string(line_.substr(start, end - start));
  }

  const Engine& engine_;
  const Syntax& syntax_;
  Printer printer_;

  // The line: as written, and as matched, without its terminator and annotation.
  std::string_view line_;
  std::string text_, mnemonic_;
  size_t mnemonic_start_ = 0, mnemonic_end_ = 0, prefix_end_ = 0, annotation_start_ = 0;
  Bits annotation_;
  int64_t address_ = 0;
  Evaluator* evaluator_ = nullptr;
  Encoded* out_ = nullptr;
  std::vector<Reading> readings_;

  // Code has few different prefixes, and nearly all have one length: that of the last.
  std::vector<KnownPrefix> prefixes_;
  size_t prefix_length_ = 0, prefixes_read_ = 0;

  // The search.
  const Form* form_ = nullptr;
  Bits known_, bits_, prefix_bits_, open_;
  std::vector<Decision> trail_;
  bool symbols_allowed_ = false, saw_symbol_ = false;
  int steps_left_ = 0, depth_ = 0;

  // Diagnosis.
  bool diagnosing_ = false;
  int cost_ = 0, best_cost_ = 0;
  Failure refusal_, best_, furthest_;
  Failure before_furthest_;  // the refusal on the way there, unless a path with none got as far
};

}  // namespace gpuasm
