#include "emulator/stretch.hpp"

#include <algorithm>

#include "emulator/context.hpp"

namespace gpuasm::emulator {
namespace {

// Longer stretches gain little, and more often do not fit into what is left of a turn.
constexpr size_t kMostInstructions = 64, kMostOps = 256;

// The primitives other than the lanewise ones that a stretch can hold. Their operands are all that they read
// and write of the frame.
struct Shape {
  std::string_view name;
  int operands, results;
};
constexpr Shape kShapes[] = {
    {"broadcast", 2, 1}, {"lanes_of", 3, 1}, {"lane_id", 1, 1}, {"ballot", 5, 2},   {"first", 4, 1},
    {"shuffle", 3, 1},   {"state", 2, 2},    {"load", 4, 0},    {"store", 4, 0},    {"write", 4, 0},
    {"guard", 2, 0},     {"jump", 4, 0},     {"exit", 2, 0},    {"rounding", 0, 0}, {"fail", 2, 0},
};

// The op as a node, but for its operands. There is none if a stretch cannot hold it.
std::optional<Node> outline(const LoweredOp& given, int lanes) {
  Node node{
      given.primitive, {nullptr, given.is_uniform ? 1 : lanes, {}, {}}, 0, 2, given.primitive->operands};
  std::copy_n(given.parameters, kParameters, node.op.parameter);
  if (given.primitive->is_lanewise()) return node;

  auto is_named = [&](const Shape& shape) { return node.is(shape.name); };
  const Shape* shape = std::find_if(std::begin(kShapes), std::end(kShapes), is_named);
  if (shape == std::end(kShapes)) return std::nullopt;
  if (node.is("state") && node.op.parameter[0] == kClock) return std::nullopt;  // to read it changes it
  node.operands = shape->operands;
  node.results = shape->results;
  if (node.is("load") || node.is("store")) {
    int words = (node.op.parameter[1] + 3) / 4;
    node.first_result = node.operands;
    node.results = node.is("load") ? words : 0;
    node.operands += words;
  }
  return node;
}

// Follows instructions, and builds the graph of their values.
class Builder {
 public:
  Builder(Context& context, const Premises& premises)
      : graph(context.launch.lanes, context),
        launch_(context.launch),
        memory_(context.memory),
        prologue_(context.code.prologue()),
        premises_(premises) {
    if (premises.warp) assume(kActive, launch_.live_lanes(*premises.warp));
    if (premises.full_mask) assume(*premises.full_mask, low_bits(launch_.lanes));
  }

  void follow(const Instruction* instruction) {
    while (true) {
      add(*instruction);
      instruction = instruction->next.load(std::memory_order_acquire);
      bool is_long = instructions.size() == kMostInstructions || graph.nodes.size() > kMostOps;
      if (is_over_ || is_long || !instruction || !instruction->fits_a_stretch) break;
      if (premises_.full_mask || premises_.warp) expect_all(instruction->mask);
    }
    write_back();
    append(leaving("leave", graph.constant(0)));
  }

  Graph graph;
  std::vector<const Instruction*> instructions;

 private:
  struct Register {
    Id value;
    bool is_in_frame = true;
  };
  struct Guard {
    Pair lanes;
    Id passes;
  };

  // Registers and temporaries.

  Id read(i64 operand) {
    if (operand & kIsConstant) return graph.constant(u32(operand));
    if (launch_.is_temporary(operand)) return temporaries_.at(operand);
    if (!registers_.count(operand)) {
      Id first = graph.register_value(operand, launch_.is_uniform(operand));
      registers_[operand] = {first, true};
      first_values_[operand] = first;
    }
    return registers_[operand].value;
  }

  Pair read_mask(i32 offset) {
    Id low = read(offset);
    return {low, launch_.lanes > 32 ? read(offset + sizeof(u32)) : graph.constant(0)};
  }

  void assume(i32 mask, u64 lanes) {
    registers_[mask].value = graph.constant(u32(lanes));
    if (launch_.lanes > 32) registers_[mask + sizeof(u32)].value = graph.constant(u32(lanes >> 32));
  }

  void write(i32 offset, Id value, Pair lanes, bool is_uniform) {
    Id is_on = is_uniform ? any(lanes) : graph.truth_of(lanes);
    Id old = read(offset);
    value = graph.compute("select", 1, is_uniform, {is_on, value, old}).low;
    if (value == old) return;
    registers_[offset] = {lasting(value), false};
  }

  // The same value, in a place that no write to a register changes.
  Id lasting(Id id) {
    if (graph.values[id].kind != Value::kRegister) return id;
    return graph.compute("copy", 1, graph.values[id].is_uniform, {id}).low;
  }

  // Brings the frame up to date.
  void write_back() {
    may_start_over_ = false;
    for (auto& [offset, held] : registers_) {
      if (std::exchange(held.is_in_frame, true)) continue;
      if (first_values_.count(offset)) graph.values[first_values_[offset]].is_gone = true;
      bool is_uniform = launch_.is_uniform(offset);
      Id target = graph.register_value(offset, is_uniform);
      Op copy{nullptr, is_uniform ? 1 : launch_.lanes, {target, target, held.value, held.value}, {}};
      graph.append({&primitive_named("copy"), copy, 0, 2, 4});
    }
  }

  void take_replacements() {
    for (auto [old, fresh] : graph.replacements)
      for (auto& [offset, held] : registers_)
        if (held.value == old) held.value = fresh;
    graph.replacements.clear();
  }

  // Sets of lanes.

  std::optional<u64> known(Pair wide) const {
    std::optional<u32> low = graph.values[wide.low].word, high = graph.values[wide.high].word;
    if (!low || !high) return std::nullopt;
    return *low | u64(*high) << 32;
  }

  bool has_all(Pair lanes) const { return known(lanes) == low_bits(launch_.lanes); }

  // The uniform truth value of whether there are any.
  Id any(Pair lanes) {
    if (lanes.low == read(kActive) && launch_.diverges && launch_.lanes == 32) return graph.constant(~0u);
    Id either = graph.compute("or", 1, true, {lanes.low, lanes.high}).low;
    return graph.compute("ne.u32", 1, true, {either, graph.constant(0)}).low;
  }

  // Whether one word of a set of lanes is sure to be 0 where that word of another is.
  bool is_within(Id word, Id other) const {
    if (word == other || graph.is(word, 0)) return true;
    if (std::optional<Node> ballot = graph.made_by(word, "ballot"))
      return is_within(ballot->op.at[word == ballot->op.at[0] ? 3 : 4], other);
    return false;
  }

  // A guard skips the rest of its instruction. In a stretch, the rest runs with no lanes instead.
  Pair guarded(Pair lanes) {
    if (!guard_) return lanes;
    if (is_within(lanes.low, guard_->lanes.low) && is_within(lanes.high, guard_->lanes.high)) return lanes;
    Id low = graph.compute("and", 1, true, {lanes.low, guard_->passes}).low;
    return {low, graph.compute("and", 1, true, {lanes.high, guard_->passes}).low};
  }

  // Goes on only if a mask has all lanes.
  void expect_all(i32 mask) {
    Pair lanes = read_mask(mask);
    if (known(lanes)) return;
    if (may_start_over_) {
      start_over("leave_unless_all", lanes);
    } else {
      write_back();
      append(leaving("leave_unless_all", lanes));
    }
    assume(mask, low_bits(launch_.lanes));
  }

  // Ops.

  Node leaving(std::string_view name, Pair lanes) const {
    return {&primitive_named(name), {nullptr, launch_.lanes, {lanes.low, lanes.high}, {}}, 0, 0, 2};
  }

  // Leaves as if nothing had run, which needs no registers written.
  void start_over(std::string_view name, Pair lanes) {
    Node node = leaving(name, lanes);
    node.op.instruction = &prologue_;
    graph.append(node);
  }

  void append(Node node) {
    node.op.instruction = instruction_;
    node.op.position = instructions.size();
    graph.append(node);
  }

  void add(const Instruction& instruction) {
    instruction_ = &instruction;
    if (&instruction != &prologue_) instructions.push_back(&instruction);
    temporaries_.clear();
    guard_.reset();
    for (const LoweredOp& given : instruction.lowered.ops) add(given);
    take_replacements();
  }

  void add(const LoweredOp& given) {
    Node node = *outline(given, launch_.lanes);
    Id* at = node.op.at;
    if (node.is("write")) {
      Pair lanes(read(given.operands[2]), read(given.operands[3]));
      return write(given.operands[0], read(given.operands[1]), guarded(lanes), given.is_uniform);
    }
    for (int n = 0; n < node.operands; ++n) {
      i64 operand = given.operands[n];
      bool is_new = node.is_result(n) && (n == 0 || operand != given.operands[n - 1]);
      if (is_new) temporaries_[operand] = graph.result(launch_.is_uniform(operand));
      at[n] = read(operand);
    }

    if (node.is("guard")) {
      Pair lanes(at[0], at[1]);
      guard_ = Guard{lanes, any(lanes)};
    } else if (node.is("rounding")) {
      graph.rounding = node.op.parameter[0];
      append(node);
    } else if (node.results && !node.is("load")) {
      Pair results = compute(node);
      temporaries_[given.operands[node.results - 1]] = lasting(results.high);
      temporaries_[given.operands[0]] = lasting(results.low);
    } else if (!node.is("load") || !fold_load(given, node)) {
      add_effect(node);
    }
  }

  Pair compute(const Node& node) {
    if (node.is("state") && node.op.parameter[0] == kWarp && premises_.warp)
      return {graph.constant(*premises_.warp), graph.constant(0)};
    if (node.is("copy")) return node.low(0);
    return graph.compute(node);
  }

  // What is loaded from a known place that nothing can write is a constant.
  bool fold_load(const LoweredOp& given, const Node& node) {
    u32 space = node.op.parameter[0], size = node.op.parameter[1], alignment = node.op.parameter[2];
    std::optional<u64> address = known({node.op.at[2], node.op.at[3]});
    bool is_counted = space == kGlobal && launch_.profiles;
    if (!address || (space != kConstant && space != kGlobal) || is_counted) return false;
    const Memory::Mapped* region = memory_.find(*address);
    if (!region || region->may_change || !region->holds(*address, size) || *address % alignment) return false;
    u32 words[4] = {};
    std::memcpy(words, region->bytes + (*address - region->address), size);
    for (int n = 0; n < node.results; ++n)
      temporaries_[given.operands[node.first_result + n]] = graph.constant(words[n]);
    return true;
  }

  // Of an op whose first operands are the lanes that it applies to.
  void add_effect(Node node) {
    Id* at = node.op.at;
    Pair lanes = guarded({at[0], at[1]});
    at[0] = lanes.low;
    at[1] = lanes.high;
    if (known(lanes) == u64(0) && !node.results) return;
    if (node.is("load") || node.is("store")) {
      may_start_over_ = false;
      index_addresses(graph, node);
    }
    bool moves = node.is("jump") || node.is("exit");
    if (moves && may_start_over_ && !known(lanes)) return start_over("leave_if_any", lanes);
    if (node.is("exit") && has_all(lanes) && (!launch_.diverges || has_all(read_mask(kActive))))
      forget_registers();
    if (moves) {
      take_replacements();
      write_back();
      // What follows a loop runs far less often than the loop.
      bool loops = node.is("jump") && known({at[2], at[3]}).value_or(0) <= instruction_->address;
      is_over_ |= loops || known(lanes) || lanes.low == read(kActive);
    }
    append(node);
  }

  // For a warp that ends.
  void forget_registers() {
    for (auto& [offset, held] : registers_) held.is_in_frame = true;
  }

  const Launch& launch_;
  const Memory& memory_;
  const Instruction& prologue_;
  const Premises& premises_;

  std::map<i32, Register> registers_;
  std::map<i32, Id> first_values_;
  bool is_over_ = false;
  // Whether the warp has done nothing yet that shows. What branches so early is mostly a test of bounds.
  bool may_start_over_ = premises_.warp.has_value();

  // Of the current instruction.
  const Instruction* instruction_ = nullptr;
  std::map<i32, Id> temporaries_;
  std::optional<Guard> guard_;
};

}  // namespace

bool fits_a_stretch(const Lowered& lowered) {
  auto fits = [](const LoweredOp& op) { return outline(op, kMostLanes).has_value(); };
  return lowered.ops.size() <= kMostOps && std::all_of(lowered.ops.begin(), lowered.ops.end(), fits);
}

std::optional<i32> mask_of(const Lowered& lowered, const Launch& launch) {
  for (const LoweredOp& op : lowered.ops) {
    if (op.primitive->name != "guard" && op.primitive->name != "write") continue;
    const i64* lanes = op.primitive->name == "guard" ? op.operands : op.operands + 2;
    bool is_register = !(lanes[0] & kIsConstant) && !launch.is_temporary(lanes[0]);
    if (is_register && (launch.lanes <= 32 || lanes[1] == lanes[0] + i64(sizeof(u32)))) return lanes[0];
  }
  return std::nullopt;
}

std::optional<Stretch> compile_stretch(Context& context, const Instruction& first, const Premises& premises,
                                       const ConstantPlacer& place) {
  Builder builder(context, premises);
  builder.follow(&first);
  std::optional<Stretch> stretch = assign_slots(builder.graph, context.launch, place);
  if (stretch) stretch->instructions = std::move(builder.instructions);
  return stretch;
}

}  // namespace gpuasm::emulator
