// The nodes of the grammar. src/gpuasm/isa/grammar.py says what each one means.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/alphabet.hpp"
#include "engine/bits.hpp"

namespace gpuasm {

// A view of an array that the table owns.
template <class T>
struct Array {
  const T* data = nullptr;
  uint32_t count = 0;

  const T* begin() const { return data; }
  const T* end() const { return data + count; }
  size_t size() const { return count; }
  const T& operator[](size_t i) const { return data[i]; }
};

constexpr bool has_prefix(std::string_view text, std::string_view start) {
  return text.substr(0, start.size()) == start;
}
constexpr bool has_suffix(std::string_view text, std::string_view end) {
  return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}
constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr char lower(char c) { return c >= 'A' && c <= 'Z' ? c + 32 : c; }
constexpr bool is_word(char c) { return is_digit(c) || c == '_' || (lower(c) >= 'a' && lower(c) <= 'z'); }

// The characters that a node's text can start with, so that most arms are refused without a walk.
struct Starts : Characters {
  bool empty = false;  // it can match no text at all

  using Characters::add;
  void add(const Characters& other) { static_cast<Characters&>(*this) = *this | other; }
  bool allows(char c) const { return empty || has(c); }
};

struct Slice {
  uint8_t start, width;
};

struct Field {
  Array<Slice> slices;
  int width = 0;
  bool is_signed = false;
  int64_t scale = 1, bias = 0;
  Bits mask;

  uint64_t raw(const Bits& word) const {
    uint64_t joined = 0;
    int shift = 0;
    for (Slice slice : slices) joined |= word.get(slice.start, slice.width) << shift, shift += slice.width;
    return joined;
  }

  Bits place(uint64_t raw) const {
    Bits word;
    int shift = 0;
    for (Slice slice : slices) word |= Bits::at(slice.start, slice.width, raw >> shift), shift += slice.width;
    return word;
  }

  // The bit at which it starts, or -1 for a constant.
  int start() const { return slices.size() ? slices[0].start : -1; }

  int64_t value_of(uint64_t raw) const {
    if (is_signed && width && raw >> (width - 1)) raw |= ~low_mask(width);
    return raw * scale + bias;
  }
  int64_t value(const Bits& word) const { return value_of(raw(word)); }
};

enum class Kind : uint8_t {
  kText,
  kMnemonic,
  kNumber,
  kFloat,
  kTarget,
  kRegister,
  kNames,
  kConst,
  kLiteral,
  kSeq,
  kSet,
  kChoice,
  kOperand,
  kRequire,
  kInvalid,
  kHidden,
  kAccess,
};

enum class Use : uint8_t { kBoth, kParse, kPrint };

struct Node {
  Kind kind;
  uint8_t height = 1;
  bool branches = false;  // it is or holds a Target
  Starts starts;
  Alphabet alphabet;

  template <class T>
  const T& as() const {
    return static_cast<const T&>(*this);
  }
};

// Text as it prints, and as it is matched: in lower case if the syntax folds case.
struct Spelling {
  std::string_view printed, matched;
};

struct Text : Node {
  Spelling text;
};

struct FieldNode : Node {
  Field field;
};

struct Number : FieldNode {
  enum Format : uint8_t { kDec, kHex, kDigits } format;
  bool wraps = false;
  int64_t low = 0, high = 0;  // if it wraps
};

struct Float : FieldNode {
  int exponent;
  uint64_t quiet, signalling;
};

struct Target : FieldNode {
  bool absolute;
};

struct Register : FieldNode {
  Spelling file;
  int limit, count, align;
  bool ranged;
};

struct Entry {
  uint64_t raw, pattern;
  Spelling text;
  Starts starts;
};

// Serves Const too.
struct Names : FieldNode {
  Array<Entry> entries;
  Array<const Entry*> sorted;  // the first entry of each raw value
  std::string_view type_name;
  int type = -1;

  const Entry* find(uint64_t raw) const {
    if (raw < sorted.size() && sorted[raw]->raw == raw) return sorted[raw];
    auto found = std::lower_bound(sorted.begin(), sorted.end(), raw,
                                  [](const Entry* entry, uint64_t value) { return entry->raw < value; });
    return found != sorted.end() && (*found)->raw == raw ? *found : nullptr;
  }
};

struct Literal : FieldNode {
  std::string_view type_name;
  int type;
};

struct Seq : Node {
  Array<const Node*> children;
};

struct Set : Seq {
  std::string_view separator, also;
};

struct Arm {
  Bits mask, value;
  const Node* node;
  int size;
  Use use;
  Bits tests;    // the guard's bits, and those of the arm's own Require nodes
  Bits earlier;  // the `tests` of the printed arms before it
};

struct Choice : Node {
  Array<Arm> arms;
};

struct Operand : Node {
  const Node* node;
  std::string_view role, type, access;  // `type` is the grammar's `kind`
  int count;
};

struct Range {
  uint64_t low, high;
};

struct Require : FieldNode {
  Array<Range> ranges;  // sorted and disjoint
  std::string_view message;

  bool warns() const { return !field.width && !message.empty(); }

  bool holds(const Bits& word) const {
    uint64_t raw = field.raw(word);
    auto found = std::lower_bound(ranges.begin(), ranges.end(), raw,
                                  [](const Range& range, uint64_t value) { return range.high < value; });
    return found != ranges.end() && found->low <= raw;
  }
};

struct Invalid : Node {
  std::string_view message;
};

struct Hidden : Node {
  Bits mask, value;
  std::string_view origin;
};

struct Access : FieldNode {
  std::string_view file, access;
  int limit, count;
};

// Calls `visit` on `node` and on all below it, parents first. A shared node is met at each use, so
// this stops after `budget` nodes, which no sound table's operand comes near.
template <class Visit>
void for_each_node(const Node* node, Visit&& visit, int& budget) {
  if (--budget < 0) return;
  visit(*node);
  if (node->kind == Kind::kOperand) {
    for_each_node(node->as<Operand>().node, visit, budget);
  } else if (node->kind == Kind::kSeq || node->kind == Kind::kSet) {
    for (const Node* child : node->as<Seq>().children) for_each_node(child, visit, budget);
  } else if (node->kind == Kind::kChoice) {
    for (const Arm& arm : node->as<Choice>().arms) for_each_node(arm.node, visit, budget);
  }
}

template <class Visit>
void for_each_node(const Node* node, Visit&& visit) {
  int budget = 100'000;
  for_each_node(node, visit, budget);
}

}  // namespace gpuasm
