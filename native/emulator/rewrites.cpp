// Rules that compute a value with fewer or quicker ops. Each holds for every input.
#include <algorithm>

#include "emulator/graph.hpp"

namespace gpuasm::emulator {
namespace {

constexpr u32 kOnes = ~0u;

using Found = std::optional<Pair>;

// The shift that made a value, if its count is a constant under 32.
template <class Made>
std::optional<Node> short_shift(const Graph& graph, Made value, std::string_view name) {
  std::optional<Node> shift = graph.made_by(value, name);
  if (!shift || graph.values[shift->low(1)].word.value_or(32) >= 32) return std::nullopt;
  return shift;
}

// The power of two that a value is in every lane, if it is one.
std::optional<u32> exponent_of(const Graph& graph, Id id) {
  u32 word = graph.values[id].word.value_or(0);
  if (__builtin_popcount(word) != 1) return std::nullopt;
  return __builtin_ctz(word);
}

// Applies the rules to one node.
struct Rules {
  Graph& graph;
  const Node& node;

  Pair compute(std::string_view name, int results, std::initializer_list<Pair> arguments) const {
    return graph.compute(name, results, node.op.lanes == 1, arguments);
  }

  // Tries a rule with the first two arguments in either order.
  Found either_way(Found (Rules::*rule)(Id, Id) const) const {
    Found found = (this->*rule)(node.low(0), node.low(1));
    return found ? found : (this->*rule)(node.low(1), node.low(0));
  }
  Found either_way(Found (Rules::*rule)(Pair, Pair) const) const {
    Found found = (this->*rule)(node.wide(0), node.wide(1));
    return found ? found : (this->*rule)(node.wide(1), node.wide(0));
  }

  Found bitwise_and(Id a, Id b) const {
    if (a == b || graph.is(b, kOnes)) return a;
    if (graph.is(b, 0)) return b;
    return std::nullopt;
  }

  Found bitwise_or(Id a, Id b) const {
    if (a == b || graph.is(b, 0)) return a;
    if (graph.is(b, kOnes)) return b;
    return std::nullopt;
  }

  Found bitwise_xor(Id a, Id b) const {
    if (graph.is(b, 0)) return a;
    return std::nullopt;
  }

  Found add(Id a, Id b) const {
    if (graph.is(b, 0)) return a;
    if (std::optional<Node> shift = short_shift(graph, b, "shl.u32"))
      return compute("shift_add.u32", 1, {shift->low(0), shift->low(1), a});
    return add_carry(a, b);
  }

  // A sum of high words and the carry from a sum of low words is one wide sum.
  Found add_carry(Id highs, Id carry) const {
    std::optional<Node> as_number = graph.made_by(carry, "select");
    if (!as_number || !graph.is(as_number->low(1), 1) || !graph.is(as_number->low(2), 0)) return std::nullopt;
    std::optional<Node> has_wrapped = graph.made_by(as_number->low(0), "lt.u32");
    if (!has_wrapped) return std::nullopt;
    std::optional<Node> lows = graph.made_by(has_wrapped->low(0), "add.u32");
    if (!lows || (has_wrapped->low(1) != lows->low(0) && has_wrapped->low(1) != lows->low(1)))
      return std::nullopt;

    Pair first(lows->low(0), highs), second(lows->low(1), graph.constant(0));
    if (std::optional<Node> sum = graph.made_by(highs, "add.u32")) {
      first.high = sum->low(0);
      second.high = sum->low(1);
    }
    Pair wide = compute("add.u64", 2, {first, second});
    graph.replacements.emplace_back(has_wrapped->low(0), wide.low);
    return wide.high;
  }

  // A factor that is a power of two is a shift.
  Found multiply_add(Id a, Id factor) const {
    std::optional<u32> exponent = exponent_of(graph, factor);
    if (!exponent) return std::nullopt;
    Id count = graph.constant(*exponent);
    if (node.is("mad_wide.u32"))
      return compute("shift_add.u64", 2, {{a, graph.constant(0)}, count, node.wide(2)});
    if (*exponent == 0) return compute("add.u32", 1, {a, node.low(2)});
    return compute("shift_add.u32", 1, {a, count, node.low(2)});
  }

  Found multiply_wide(Pair a, Pair factor) const {
    std::optional<u32> exponent = exponent_of(graph, factor.low);
    if (!exponent || !graph.is(factor.high, 0)) return std::nullopt;
    return compute("shl.u64", 2, {a, graph.constant(*exponent)});
  }

  Found add_wide(Pair a, Pair b) const {
    if (graph.is(b.low, 0) && graph.is(b.high, 0)) return a;
    if (std::optional<Node> shift = short_shift(graph, b, "shl.u64"))
      return compute("shift_add.u64", 2, {shift->wide(0), shift->low(1), a});
    return std::nullopt;
  }

  Found less(Id a, Id b) const {
    if (a == b || graph.is(b, 0)) return graph.constant(0);
    return std::nullopt;
  }

  Found select(Id condition, Id chosen, Id otherwise) const {
    if (graph.is(condition, kOnes) || chosen == otherwise) return chosen;
    if (graph.is(condition, 0)) return otherwise;
    if (std::optional<Node> inverse = graph.made_by(condition, "xor"))
      if (graph.is(inverse->low(1), kOnes)) return compute("select", 1, {inverse->low(0), otherwise, chosen});
    return std::nullopt;
  }

  // The lanes of a ballot are those that took part and voted yes.
  Found lanes_of(Id low, Id high) const {
    std::optional<Node> ballot = graph.made_by(low, "ballot");
    if (!ballot || ballot->op.at[0] != low) return std::nullopt;
    if (node.op.lanes > 32 && ballot->op.at[1] != high) return std::nullopt;
    return compute("and", 1, {ballot->op.at[2], graph.truth_of({ballot->op.at[3], ballot->op.at[4]})});
  }

  Found apply() const {
    if (node.is("and")) return either_way(&Rules::bitwise_and);
    if (node.is("or")) return either_way(&Rules::bitwise_or);
    if (node.is("xor")) return either_way(&Rules::bitwise_xor);
    if (node.is("add.u32")) return either_way(&Rules::add);
    if (node.is("mad.u32") || node.is("mad_wide.u32")) return either_way(&Rules::multiply_add);
    if (node.is("select")) return select(node.low(0), node.low(1), node.low(2));
    if (node.is("lanes_of")) return lanes_of(node.op.at[1], node.op.at[2]);
    if (node.is("add.u64")) return either_way(&Rules::add_wide);
    if (node.is("mul.u64")) return either_way(&Rules::multiply_wide);
    if (node.is("lt.u32")) return less(node.low(0), node.low(1));
    return std::nullopt;
  }
};

// An address as `base + (index << count)`.
struct Element {
  Pair index;
  Id count;
  Pair base;
};

std::optional<Element> as_element(Graph& graph, Pair address) {
  if (std::optional<Node> sum = graph.made_by(address, "shift_add.u64"))
    return Element{sum->wide(0), sum->low(1), sum->wide(2)};
  // Where the low word of the base is 0, only the high words are added.
  std::optional<Node> highs = graph.made_by(address.high, "add.u32");
  for (int side = 0; highs && side < 2; ++side)
    if (std::optional<Node> shift = short_shift(graph, Pair(address.low, highs->low(side)), "shl.u64"))
      return Element{shift->wide(0), shift->low(1), {graph.constant(0), highs->low(1 - side)}};
  return std::nullopt;
}

// The one word that a value has in every lane.
std::optional<Id> as_uniform(const Graph& graph, Id id) {
  if (graph.values[id].word) return id;
  if (std::optional<Node> broadcast = graph.made_by(id, "broadcast")) return broadcast->op.at[1];
  return std::nullopt;
}

}  // namespace

std::optional<Pair> rewrite(Graph& graph, const Node& node) { return Rules{graph, node}.apply(); }

// `transfers.cpp` has the order of the operands and the parameters.
void index_addresses(Graph& graph, Node& node) {
  Id* at = node.op.at;
  std::optional<Element> element = as_element(graph, {at[2], at[3]});
  if (!element || node.op.lanes == 1) return;
  std::optional<Id> low = as_uniform(graph, element->base.low), high = as_uniform(graph, element->base.high);
  u32 size = node.op.parameter[1], count = *graph.values[element->count].word;
  if (!low || !high || size % (u32(1) << count)) return;

  at[2] = element->index.low;
  at[3] = element->index.high;
  std::fill(at + node.operands, at + kOperands, graph.constant(0));
  at[kOperands - 2] = *low;
  at[kOperands - 1] = *high;
  node.operands = kOperands;
  node.op.parameter[3] = true;
  node.op.parameter[4] = count;
}

void drop_high_word(Node& node) {
  // The low word of each result depends on the low words of the arguments alone.
  constexpr std::pair<std::string_view, std::string_view> kNarrower[] = {
      {"add.u64", "add.u32"}, {"sub.u64", "sub.u32"},      {"mul.u64", "mul.u32"},
      {"shl.u64", "shl.u32"}, {"mad_wide.u32", "mad.u32"}, {"shift_add.u64", "shift_add.u32"}};
  for (auto [wide, narrow] : kNarrower) {
    if (!node.is(wide)) continue;
    node.primitive = &primitive_named(narrow);
    for (int n = 0; n < node.operands; n += 2) node.op.at[n + 1] = node.op.at[n];
    return;
  }
}

}  // namespace gpuasm::emulator
