#include "bindings/fingerprint.hpp"

namespace gpuasm {
namespace {

// Exact source sets these two modes for a while, so no engine fixes them.
constexpr Bits kFixedModes = kModes & ~(kExact | kExplicit);

class Hash {
 public:
  template <class... Numbers>
  void add(Numbers... numbers) {
    (mix(uint64_t(numbers)), ...);
  }
  void add_text(std::string_view text) { add(std::hash<std::string_view>()(text)); }
  void add_bits(const Bits& bits) { add(bits.limb[0], bits.limb[1], bits.limb[2]); }

  uint64_t value = 1;

 private:
  void mix(uint64_t number) {
    value = (value ^ number) * 0x9E3779B97F4A7C15ull;
    value ^= value >> 29;
  }
};

// A node with many uses is hashed once.
class Hasher {
 public:
  Hasher(const Bits& word, const Bits& given) : word_(word & given), given_(given) {}

  uint64_t of(const Node* node) {
    if (auto found = known_.find(node); found != known_.end()) return found->second;
    if (const Node* only = only_arm(*node)) return of(only);
    Hash hash;
    hash.add(node->kind);
    add_contents(hash, *node);
    return known_[node] = hash.value;
  }

 private:
  bool is_possible(const Arm& arm) const { return word_.matches(arm.mask & given_, arm.value); }

  // What a choice comes down to, if the given bits leave it none.
  const Node* only_arm(const Node& node) const {
    if (node.kind != Kind::kChoice) return nullptr;
    const Arm* only = nullptr;
    for (const Arm& arm : node.as<Choice>().arms) {
      if (!is_possible(arm)) continue;
      if (only) return nullptr;
      only = &arm;
    }
    const bool is_plain = only && !(only->mask & ~given_).any() && !only->size && only->use == Use::kBoth;
    return is_plain ? only->node : nullptr;
  }

  void add_contents(Hash& hash, const Node& node) {
    switch (node.kind) {
      case Kind::kMnemonic:
      case Kind::kInvalid:
        return;
      case Kind::kText:
        return hash.add_text(node.as<Text>().text.printed);
      case Kind::kSet:
        hash.add_text(node.as<Set>().separator);
        hash.add_text(node.as<Set>().also);
        [[fallthrough]];
      case Kind::kSeq:
        for (const Node* child : node.as<Seq>().children) hash.add(of(child));
        return;
      case Kind::kChoice:
        return add_arms(hash, node.as<Choice>());
      case Kind::kOperand: {
        auto& operand = node.as<Operand>();
        for (std::string_view word : {operand.role, operand.type, operand.access}) hash.add_text(word);
        return hash.add(operand.count, of(operand.node));
      }
      case Kind::kHidden:
        hash.add_bits(node.as<Hidden>().mask);
        hash.add_bits(node.as<Hidden>().value);
        return hash.add_text(node.as<Hidden>().origin);
      default:
        add_field(hash, node.as<FieldNode>().field);
        return add_leaf(hash, node);
    }
  }

  void add_arms(Hash& hash, const Choice& choice) {
    for (const Arm& arm : choice.arms) {
      if (!is_possible(arm)) continue;
      hash.add_bits(arm.mask & ~given_);
      hash.add_bits(arm.value & ~given_);
      hash.add(arm.size, arm.use, of(arm.node));
    }
  }

  void add_field(Hash& hash, const Field& field) const {
    for (Slice slice : field.slices) hash.add(slice.start, slice.width);
    hash.add(field.is_signed, field.scale, field.bias, field.raw(given_), field.raw(word_));
  }

  static void add_leaf(Hash& hash, const Node& node) {
    switch (node.kind) {
      case Kind::kNumber: {
        auto& number = node.as<Number>();
        return hash.add(number.format, number.wraps, number.low, number.high);
      }
      case Kind::kFloat:
        return hash.add(node.as<Float>().exponent, node.as<Float>().quiet, node.as<Float>().signalling);
      case Kind::kTarget:
        return hash.add(node.as<Target>().absolute);
      case Kind::kLiteral:
        return hash.add_text(node.as<Literal>().type_name);
      case Kind::kRegister: {
        auto& reg = node.as<Register>();
        hash.add_text(reg.file.printed);
        return hash.add(reg.limit, reg.count, reg.align, reg.ranged);
      }
      case Kind::kRequire:
        for (Range range : node.as<Require>().ranges) hash.add(range.low, range.high);
        return;
      case Kind::kAccess:
        hash.add_text(node.as<Access>().file);
        hash.add_text(node.as<Access>().access);
        return hash.add(node.as<Access>().limit, node.as<Access>().count);
      default:
        hash.add_text(node.as<Names>().type_name);
        for (const Entry& entry : node.as<Names>().entries) {
          hash.add_text(entry.text.printed);
          hash.add(entry.raw, entry.pattern);
        }
    }
  }

  const Bits word_, given_;
  std::unordered_map<const Node*, uint64_t> known_;
};

}  // namespace

uint64_t fingerprint(const Node* node, const Bits& word, const Bits& mask) {
  return Hasher(word, mask | kFixedModes).of(node);
}

}  // namespace gpuasm
