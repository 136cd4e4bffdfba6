#include "emulator/graph.hpp"

#include <algorithm>

namespace gpuasm::emulator {

Id Graph::add(const Value& value) {
  values.push_back(value);
  return values.size() - 1;
}

Id Graph::constant(u32 word) { return constant(Words(lanes_, word)); }

Id Graph::constant(const Words& words) {
  auto [found, is_new] = constants_.try_emplace(words, values.size());
  if (is_new) {
    Value value{Value::kConstant};
    value.words = &found->first;
    if (std::count(words.begin(), words.end(), words[0]) == lanes_) value.word = words[0];
    add(value);
  }
  return found->second;
}

Id Graph::register_value(i32 offset, bool is_uniform) {
  Value value{Value::kRegister, is_uniform};
  value.offset = offset;
  return add(value);
}

Id Graph::result(bool is_uniform) { return add({Value::kResult, is_uniform}); }

void Graph::append(const Node& node) {
  for (int n = 0; n < node.results; ++n) values[node.op.at[node.first_result + n]].maker = nodes.size();
  nodes.push_back(node);
}

Pair Graph::compute(const Node& node) {
  if (std::optional<Pair> folded = fold(node)) return *folded;
  if (std::optional<Pair> rewritten = rewrite(*this, node)) return *rewritten;
  Pair results(node.op.at[0], node.op.at[node.results - 1]);
  auto [found, is_new] = computed_.try_emplace(key_of(node), results);
  if (is_new) append(node);
  return found->second;
}

Pair Graph::compute(std::string_view name, int results, bool is_uniform,
                    std::initializer_list<Pair> arguments) {
  Node node{&primitive_named(name), {}, 0, 2, 2};
  node.op.lanes = is_uniform ? 1 : lanes_;
  node.op.at[0] = result(is_uniform);
  node.op.at[1] = results == 2 ? result(is_uniform) : node.op.at[0];
  for (Pair argument : arguments) {
    node.op.at[node.operands++] = argument.low;
    node.op.at[node.operands++] = argument.high;
  }
  return compute(node);
}

Id Graph::truth_of(Pair lanes) {
  Op op{nullptr, lanes_, {result(false), lanes.low, lanes.high}, {}};
  return compute({&primitive_named("lanes_of"), op, 0, 1, 3}).low;
}

std::optional<Node> Graph::made_by(Id id, std::string_view name) const {
  if (values[id].kind != Value::kResult) return std::nullopt;
  const Node& node = nodes[values[id].maker];
  if (!node.is(name)) return std::nullopt;
  for (int n = 0; n < node.operands; ++n)
    if (values[node.op.at[n]].is_gone) return std::nullopt;
  return node;
}

std::optional<Node> Graph::made_by(Pair wide, std::string_view name) const {
  std::optional<Node> node = made_by(wide.low, name);
  if (!node || node->op.at[0] != wide.low || node->op.at[1] != wide.high) return std::nullopt;
  return node;
}

Graph::Key Graph::key_of(const Node& node) const {
  Key key{node.primitive, {node.op.lanes, rounding}};
  i64* next = std::copy_n(node.op.parameter, kParameters, key.second.data() + 2);
  std::copy(node.op.at + node.results, node.op.at + node.operands, next);
  return key;
}

// Runs an op whose arguments are all constants, on a frame with one slot for each operand.
std::optional<Pair> Graph::fold(const Node& node) {
  if (rounding || node.is("state")) return std::nullopt;
  for (int n = node.results; n < node.operands; ++n)
    if (values[node.op.at[n]].kind != Value::kConstant) return std::nullopt;

  struct {
    FrameHeader header;
    u32 slots[kOperands][kMostLanes];
  } scratch{};
  Frame frame{reinterpret_cast<char*>(scratch.slots)};
  frame.set_constants(nullptr);
  Op ops[] = {node.op, last_op()};
  for (int n = 0; n < kOperands; ++n) ops[0].at[n] = n * sizeof scratch.slots[0];
  for (int n = node.results; n < node.operands; ++n)
    std::copy_n(values[node.op.at[n]].words->data(), lanes_, scratch.slots[n]);
  node.primitive->handler(node.op.lanes, kBaseline)(ops, frame, context_);

  auto result_at = [&](int n) {
    const u32* words = scratch.slots[n];
    return values[node.op.at[n]].is_uniform ? constant(words[0]) : constant(Words(words, words + lanes_));
  };
  bool has_two = node.results == 2 && node.op.at[0] != node.op.at[1];
  Id low = result_at(0);
  return Pair(low, has_two ? result_at(1) : low);
}

}  // namespace gpuasm::emulator
