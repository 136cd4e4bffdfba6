// The values that some ops compute, each named once, whatever slots they pass through.
//
// Ops are added in the order in which they run. One is left out if its result is there already: as a
// constant, as the result of an equal op, or by a rule of `rewrites.cpp`.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string_view>

#include "emulator/op.hpp"

namespace gpuasm::emulator {

// A value's number in its graph.
using Id = i32;

struct Value {
  enum Kind { kConstant, kRegister, kResult };

  Kind kind;
  bool is_uniform = false;

  // Of a constant: a word for each lane, and that word if all are the same.
  const Words* words = nullptr;
  std::optional<u32> word{};
  // Of what a register held before the first op: where, and whether an op has since replaced it.
  i32 offset = 0;
  bool is_gone = false;
  // Of a result: the index of its op.
  int maker = 0;
};

// The words of a result or an argument. Those of one word have it twice.
struct Pair {
  Pair(Id word) : low(word), high(word) {}
  Pair(Id low, Id high) : low(low), high(high) {}

  Id low, high;
};

// An op whose operands are values.
struct Node {
  const Primitive* primitive;
  Op op;
  // Which operands are its results.
  int first_result = 0, results = 0;
  // How many operands it has.
  int operands = 0;

  bool is(std::string_view name) const { return primitive->name == name; }
  bool is_result(int operand) const { return operand >= first_result && operand < first_result + results; }
  // The low and the high word of an argument of a lanewise primitive.
  Id low(int argument) const { return op.at[2 + 2 * argument]; }
  Id high(int argument) const { return op.at[3 + 2 * argument]; }
  Pair wide(int argument) const { return {low(argument), high(argument)}; }
};

class Graph {
 public:
  // The context is only passed to the handlers that compute constants.
  Graph(int lanes, Context& context) : lanes_(lanes), context_(context) {}

  Id constant(u32 word);
  Id register_value(i32 offset, bool is_uniform);
  // A name for a result of the op that is added next.
  Id result(bool is_uniform);

  // Adds an op as it is.
  void append(const Node& node);
  // Adds an op that does nothing but compute, if it is needed. Returns where its results are.
  Pair compute(const Node& node);
  // The same for a lanewise primitive on integers.
  Pair compute(std::string_view name, int results, bool is_uniform, std::initializer_list<Pair> arguments);
  // The truth value that holds in a set of lanes.
  Id truth_of(Pair lanes);

  bool is(Id id, u32 word) const { return values[id].word == word; }
  // The op that made a value, if it is this primitive and its operands can still be read.
  std::optional<Node> made_by(Id id, std::string_view name) const;
  // The same for the two results of one op.
  std::optional<Node> made_by(Pair wide, std::string_view name) const;

  std::vector<Value> values;
  std::vector<Node> nodes;
  // The mode that the latest `rounding` op has set.
  u32 rounding = 0;
  // Values that a rule has found to be equal. Whoever holds the first should take the second.
  std::vector<std::pair<Id, Id>> replacements;

 private:
  using Key = std::pair<const Primitive*, std::array<i64, kOperands + kParameters + 2>>;

  Id constant(const Words& words);
  Id add(const Value& value);
  Key key_of(const Node& node) const;
  std::optional<Pair> fold(const Node& node);

  int lanes_;
  Context& context_;
  std::map<Words, Id> constants_;
  std::map<Key, Pair> computed_;
};

// Results that cost less than the node's own and equal them, if a rule knows such.
std::optional<Pair> rewrite(Graph& graph, const Node& node);
// Makes a load or a store take a base and indices in place of addresses, if those are how it got them.
void index_addresses(Graph& graph, Node& node);
// Makes a node of two results compute only the low one, if that is quicker.
void drop_high_word(Node& node);

}  // namespace gpuasm::emulator
