// Symbols, the expressions that refer to them, and their evaluation.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "source/input.hpp"
#include "source/output.hpp"
#include "source/text_index.hpp"

namespace gpuasm::source {

using SymbolId = int32_t;
using NodeId = int32_t;
constexpr int32_t kNone = -1;

enum class Op : uint8_t {
  kNumber,
  kSymbol,
  kSpecifier,
  kOr,
  kAnd,
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kAdd,
  kSubtract,
  kBitOr,
  kBitOrNot,
  kBitXor,
  kBitAnd,
  kMultiply,
  kDivide,
  kRemainder,
  kShiftLeft,
  kShiftRight,
  kMax,
};

// A parsed expression: a number, which takes no storage, or else a tree.
struct Term {
  // Arithmetic is on integers, so a number may be far from what its expression means as a real.
  enum Sense : uint8_t {
    kInteger,
    kBitsOfReal,
    kSpoiled,  // by a division that dropped a remainder, or by arithmetic on the bits of a real
  };
  NodeId node = kNone;
  int64_t number = 0;
  Sense sense = kInteger;
  bool is_number() const { return node == kNone; }
};

// `plus@specifier - minus + addend`.
struct Relocatable {
  int64_t addend = 0;
  SymbolId plus = kNone, minus = kNone;
  int16_t specifier = kNone;
  bool uses_label = false;
  // It waits for a symbol, here `plus`, in a way that no relocation can express.
  bool is_blocked = false;
  // The first `plus` and `minus` that other arithmetic has turned into a part of `addend`.
  SymbolId spent_plus = kNone, spent_minus = kNone;
  bool is_number() const { return plus == kNone && minus == kNone; }
  bool has_spent() const { return spent_plus != kNone || spent_minus != kNone; }
};

struct Symbol {
  enum Kind : uint8_t { kUndefined, kLabel, kVariable };
  std::string_view name;
  Kind kind = kUndefined;
  bool is_captured = false;    // a tree refers to it, so assigning it again must make a new symbol
  bool is_superseded = false;  // by such a new symbol
  bool is_preemptible = false;
  bool is_counter = false;  // of registers
  bool is_keyword = false;  // a cached line took its name for one
  bool is_evaluating = false;
  int32_t section = kNone;  // of a label, or of a variable that is known to be a label plus a number
  uint64_t rank = 0;        // orders the list; 0 unless it is defined, declared or used by output
  int64_t offset = 0;
  SymbolId base = kNone;  // that label
  Term value;
  Place place;
};

// The result of applying a binary operator to numbers. Null for a division by zero.
std::optional<int64_t> apply(Op op, int64_t left, int64_t right);

class Symbols {
 public:
  Symbols(Input& input, Output& output, Problems& problems)
      : input_(input), output_(output), problems_(problems) {}

  // Brings the register counters up to date.
  std::function<void()> refresh_counters;

  Symbol& operator[](SymbolId id) { return symbols_[id]; }

  // Sets room aside for so many symbols, and as many uses.
  void reserve(size_t count) {
    symbols_.reserve(count);
    nodes_.reserve(count);
  }

  // The symbol of this name, which is made if need be. That alone has no effect on the output.
  SymbolId find(std::string_view name, Place place);
  bool is_defined(std::string_view name) const;
  // False also for a name that was assigned an undefined symbol, which is how sources withdraw one.
  bool has_value(std::string_view name, Place place);

  void define_label(SymbolId id, Place place);
  void assign(SymbolId id, Term value, Place place, bool is_listed = true);

  // Makes a name undefined for the lines to come. Those that have used it keep its value.
  void forget(std::string_view name);

  // Numbered labels such as `1:`. The previous one is kNone if there has been none.
  SymbolId next_numbered(uint64_t number, Place place);
  SymbolId previous_numbered(uint64_t number, Place place);
  void define_numbered(uint64_t number, Place place);

  // Puts a symbol, or each one in an expression, on the list.
  void list(SymbolId id, Place place);
  void list_used(Term term, Place place);
  std::vector<SymbolId> listed() const;

  // Notes that a cached line took the name for a keyword. False if it is none, as it has a value.
  bool take_as_keyword(SymbolId id);
  const std::vector<SymbolId>& keywords() const { return keywords_; }
  // Changes whenever such a name gets a value.
  uint32_t keyword_epoch() const { return keyword_epoch_; }
  void addresses_changed() { remembered_.clear(); }

  Term reference(SymbolId id, Place place);
  Term here(Place place);
  // `term` as a nameless variable, whose value is remembered between uses.
  Term share(Term term, Place place);
  Term combine(Op op, Term left, Term right, Place place);
  Term specify(Term term, std::string_view specifier, Place place);
  // Trees that were made after a `mark` may be dropped if nothing keeps them.
  size_t mark() const { return nodes_.size(); }
  void drop_trees(size_t mark) { nodes_.resize(mark); }
  NodeId store(Term term, Place place);
  Term load(NodeId node) const;
  std::string_view specifier_name(int specifier) const {
    return specifier == kNone ? "" : specifiers_[specifier];
  }

  // Labels stay in the result where a sum allows it. Throws for a circular symbol or a division by zero.
  Relocatable evaluate(Term term, Place place);

  // Turns the labels of placed sections into numbers.
  Relocatable placed(Relocatable value) const;

  // `term` as a number. Throws if it is none yet.
  int64_t number(Term term, Place place);

  // The message for a symbol that is needed, and has no definition.
  std::string undefined(SymbolId id) const;

  // Throws if the value is one that no relocation can express.
  void require_relocatable(const Relocatable& value, Place place);

  // Whether the tree is a symbol or a sum that holds one, and not a difference.
  bool is_sum(Term term) const;

 private:
  struct Node {
    Op op;
    bool is_sum, is_listed;
    NodeId left, right;  // or a symbol in `left`, or a specifier in `right`
    int64_t number;
  };

  NodeId add(Node node, Place place);
  const uint32_t* look_up(std::string_view name, uint32_t hash) const;
  SymbolId make(std::string_view name, Place place);
  SymbolId supersede(std::string_view name, Place place);
  void becomes_defined(Symbol& symbol);
  Relocatable evaluate_node(NodeId id, Place place, int depth);
  Relocatable evaluate_symbol(SymbolId id, Place place, int depth);
  Relocatable evaluate_binary(Op op, Relocatable left, Relocatable right, Place place) const;
  std::optional<Relocatable> sum(Relocatable left, Relocatable right, bool subtract) const;
  std::string why_no_number(const Relocatable& value) const;

  Input& input_;
  Output& output_;
  Problems& problems_;
  std::vector<Symbol> symbols_;
  TextIndex by_name_;
  uint64_t last_rank_ = 0;
  std::vector<Node> nodes_;
  std::vector<std::string_view> specifiers_;
  std::unordered_map<uint64_t, uint32_t> numbered_;       // how often each has been defined
  std::unordered_map<SymbolId, Relocatable> remembered_;  // values of variables, until a definition
  std::vector<SymbolId> keywords_;
  uint32_t keyword_epoch_ = 0;
};

}  // namespace gpuasm::source
