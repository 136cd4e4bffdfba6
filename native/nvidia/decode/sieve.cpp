#include "nvidia/decode/sieve.hpp"

#include "nvidia/decode/instruction.hpp"

namespace gpuasm::sass {
namespace {

constexpr size_t kMaxOutcomes = 64;
constexpr int kReuseFlags = 4;

bool holds_a_value(Kind kind) {
  return kind == Kind::kRegister || kind == Kind::kAccess || kind == Kind::kNumber || kind == Kind::kFloat ||
         kind == Kind::kTarget;
}

bool is_looked_up(Kind kind) {
  return kind == Kind::kNames || kind == Kind::kConst || kind == Kind::kLiteral;
}

template <class Node>
void add_once(std::vector<const Node*>& nodes, const Node* node) {
  if (std::find(nodes.begin(), nodes.end(), node) == nodes.end()) nodes.push_back(node);
}

}  // namespace

Sieve::Sieve(const Table& table, int opcode) {
  Bits opcode_mask = Bits::at(0, kOpcodeBits), values;
  fixed_ = opcode_mask | Bits::at(kReuseBit, kReuseFlags);
  std::vector<const Arm*> arms;
  std::vector<const Register*> registers;
  auto note = [&](const Node& node) {
    if (holds_a_value(node.kind)) values |= node.as<FieldNode>().field.mask;
    if (is_looked_up(node.kind)) fixed_ |= node.as<FieldNode>().field.mask;
    if (node.kind == Kind::kRegister) registers.push_back(&node.as<Register>());
    if (node.kind == Kind::kRequire) add_once(requirements_, &node.as<Require>());
    if (node.kind != Kind::kChoice) return;
    for (const Arm& arm : node.as<Choice>().arms) {
      if (arm.use != Use::kParse) arms.push_back(&arm);
    }
  };
  for (const Form& form : table.forms) {
    if (!Bits::at(0, kOpcodeBits, opcode).matches(form.mask & opcode_mask, form.value)) continue;
    fixed_ |= form.mask;
    for_each_node(form.root, note);
    for_each_node(form.effects, note);
  }

  for (const Arm* arm : arms) fixed_ |= arm->mask & ~values;
  for (const Arm* arm : arms) add_test(arm->mask, arm->value);
  for (const Register* reg : registers) add_range(*reg);
  if (tests_.size() + ranges_.size() + requirements_.size() > kMaxOutcomes) {
    fixed_ = ~Bits{};
    requirements_.clear();
    tests_.clear();
    ranges_.clear();
  }
}

void Sieve::add_test(const Bits& mask, const Bits& value) {
  Bits open = mask & ~fixed_, wanted = value & open;
  Test test{open.limb[0], open.limb[1], wanted.limb[0], wanted.limb[1]};
  auto is_same = [&](const Test& other) { return std::memcmp(&test, &other, sizeof test) == 0; };
  if ((test.low_mask || test.high_mask) && std::none_of(tests_.begin(), tests_.end(), is_same))
    tests_.push_back(test);
}

void Sieve::add_range(const Register& reg) {
  const Field& field = reg.field;
  uint64_t highest = low_mask(field.width);
  bool is_plain = !field.is_signed && field.scale == 1 && field.bias == 0;
  if (is_plain && is_in_range(reg, highest - 1)) {
    if (!is_in_range(reg, highest)) add_test(field.mask, field.mask);
  } else {
    add_once(ranges_, &reg);
  }
}

}  // namespace gpuasm::sass
