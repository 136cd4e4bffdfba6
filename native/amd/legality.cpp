#include "amd/legality.hpp"

namespace gpuasm::amd {
namespace {

constexpr int kMaxOperands = 16, kSources = 3, kBanks = 4;
constexpr std::string_view kRoles[kSources] = {"src0", "src1", "src2"};

struct Limits {
  uint8_t bus = 0;                        // 0 is no limit
  uint8_t whole = 0, low = 0, banks = 0;  // a bit for each source
  bool distinct = false, long_dual = false, selects_lane = false;

  bool any() const { return bus || whole || low || banks || long_dual; }
};

// An operand of the instruction at hand. A named register has its name for a file.
struct Used {
  const Operand* operand;
  std::string_view file;
  int first, count;
  bool literal;

  bool is_vector() const { return file == "v" || file == "a"; }
  bool is_destination() const { return operand->role.find("dst") == 1; }
  bool is_named() const { return !file.empty() && !is_vector() && file != "s" && file != "ttmp"; }
  bool same(const Used& other) const {
    return file == other.file && first == other.first && (count == other.count || is_named());
  }
  bool overlaps(const Used& other) const {
    return is_vector() && file == other.file && first < other.first + other.count &&
           other.first < first + count;
  }
};

class Operands {
 public:
  explicit Operands(const std::vector<Span>& spans) {
    Used* open = nullptr;
    for (const Span& span : spans) {
      const Node& node = *span.node;
      if (node.kind == Kind::kOperand) {
        const Operand& operand = node.as<Operand>();
        open = operand.type == "modifier" || size_ == kMaxOperands ? nullptr : &used_[size_++];
        if (open) *open = {&operand, operand.type == "implicit" ? operand.role : "", 0, operand.count, false};
      } else if (!open || !span.depth || !open->file.empty()) {
        continue;
      } else if (node.kind == Kind::kRegister) {
        open->file = node.as<Register>().file.printed;
        open->first = span.value;
      } else if (node.kind == Kind::kNames && open->count) {
        open->file = node.as<Names>().find(span.value)->text.printed;
      } else if (node.kind == Kind::kLiteral) {
        open->literal = true;
        open->count = node.as<Literal>().type_name.find("64") == 1 ? 2 : 1;
      }
    }
  }

  const Used* begin() const { return used_; }
  const Used* end() const { return used_ + size_; }

  const Used* find(std::string_view role) const {
    const Used* found =
        std::find_if(begin(), end(), [&](const Used& used) { return used.operand->role == role; });
    return found == end() ? nullptr : found;
  }

 private:
  Used used_[kMaxOperands];
  int size_ = 0;
};

bool refuse(Violation& why, const Used& culprit, std::string message) {
  why = {std::move(message), culprit.operand};
  return false;
}

bool is_on_bus(const Used& used, const Limits& limits) {
  if (used.literal) return true;
  if (used.file.empty() || used.is_vector() || used.is_destination()) return false;
  if (used.operand->type == "implicit") return used.file == "vcc" || used.file == "m0";
  return used.file != "null" && used.file != "src_lds_direct" &&
         !(limits.selects_lane && used.file == "m0" && used.operand->role == "src1");
}

bool fits_constant_bus(const Operands& operands, const Limits& limits, Violation& why) {
  int values = 0;
  const Used* last_written = nullptr;
  for (const Used& used : operands) {
    if (!is_on_bus(used, limits)) continue;
    auto repeats = [&](const Used& earlier) { return earlier.same(used) && is_on_bus(earlier, limits); };
    if (std::any_of(operands.begin(), &used, repeats)) continue;
    bool implicit = used.operand->type == "implicit";
    if (!implicit) last_written = &used;
    if (++values <= limits.bus) continue;
    std::string message =
        "the constant bus carries " +
        std::string(limits.bus == 1 ? "one scalar register or literal" : "two scalar registers or literals") +
        " for this instruction, and this is one too many";
    if (implicit) message += ", since it also reads " + std::string(used.file);
    return refuse(why, last_written ? *last_written : used, message + "; move one to a VGPR");
  }
  return true;
}

bool keeps_destination_clear(const Operands& operands, const Limits& limits, Violation& why) {
  const Used* destination = operands.find("vdst");
  for (int n = 0; destination && n < kSources; ++n) {
    const Used* source = operands.find(kRoles[n]);
    if (limits.whole >> n & 1 && source && source->overlaps(*destination) && !source->same(*destination)) {
      return refuse(why, *source, "this source must be the destination itself, or not overlap it at all");
    }
  }
  return true;
}

bool scalars_are_low(const Operands& operands, const Limits& limits, const Bits& word, Violation& why) {
  constexpr int kOpSel[kSources] = {11, 12, 13}, kOpSelHi[kSources] = {59, 60, 14};
  for (int n = 0; n < kSources; ++n) {
    const Used* source = limits.low >> n & 1 ? operands.find(kRoles[n]) : nullptr;
    if (!source || source->file.empty() || source->is_vector()) continue;
    if (word.get(kOpSel[n], 1) || word.get(kOpSelHi[n], 1)) {
      return refuse(why, *source,
                    "only the low half of a scalar source can be read; clear its op_sel and op_sel_hi");
    }
  }
  return true;
}

// One half of a dual instruction. A literal takes a source's place, and an accumulator is the third source.
struct Half {
  const Used* destination = nullptr;
  const Used* sources[kSources] = {};
  int size = 0;
};

bool halves_agree(const Operands& operands, const Limits& limits, Violation& why) {
  Half halves[2], *half = nullptr;
  for (const Used& used : operands) {
    if (used.is_destination()) {
      half = half ? &halves[1] : &halves[0];
      half->destination = &used;
      if (used.operand->access == "rw") half->sources[kSources - 1] = &used;
    } else if (half && half->size < kSources && used.operand->type != "implicit") {
      half->sources[half->size++] = &used;
    }
  }
  auto& [x, y] = halves;
  if (!y.destination) return true;
  if (x.destination->overlaps(*y.destination)) {
    return refuse(why, *y.destination, "the halves of a dual instruction must write different registers");
  }
  for (int n = 0; n < kSources; ++n) {
    if (!(limits.banks >> n & 1)) continue;
    const Used *a = x.sources[n], *b = y.sources[n];
    if (!a || !b || !a->is_vector() || !b->is_vector() || (!limits.distinct && a->first == b->first))
      continue;
    int banks = n == kSources - 1 && !limits.long_dual ? 2 : kBanks;
    for (int offset = 0; offset < a->count; ++offset) {
      if ((a->first + offset) % banks != b->first % banks) continue;
      return refuse(why, *b,
                    "the halves of a dual instruction must read src" + std::to_string(n) +
                        " from different VGPR banks, but v" + std::to_string(a->first + offset) + " and v" +
                        std::to_string(b->first) + " are equal modulo " + std::to_string(banks));
    }
  }
  return true;
}

Limits limits_of(const Form& form) {
  Limits limits;
  for (std::string_view trait : form.traits) {
    std::string_view rule = trait.substr(0, trait.find(':'));
    int number = trait.empty() ? 0 : (trait.back() - '0') & 3;
    if (rule == "bus") limits.bus = number;
    if (rule == "low") limits.low |= 1 << number;
    if (rule == "whole") limits.whole |= 1 << number;
    if (trait == "banks:distinct") {
      limits.distinct = true;
    } else if (rule == "banks") {
      limits.banks |= 1 << number | 1 << (kSources - 1);
    }
    if (rule == "VOPD3") limits.long_dual = true;
  }
  // The lane select comes by a path of its own when it is m0.
  limits.selects_lane = form.name == "v_writelane_b32";
  return limits;
}

class Legality : public Rules {
 public:
  explicit Legality(const Table& table) {
    limits_.reserve(table.forms.size());
    for (const Form& form : table.forms) limits_.push_back(limits_of(form));
  }

  bool allows(const Form& form, const Bits& word, const std::vector<Span>& spans,
              Violation& why) const override {
    const Limits& limits = limits_[form.number];
    if (!limits.any()) return true;
    Operands operands(spans);
    return (!limits.bus || fits_constant_bus(operands, limits, why)) &&
           (!limits.whole || keeps_destination_clear(operands, limits, why)) &&
           (!limits.low || scalars_are_low(operands, limits, word, why)) &&
           (!(limits.banks || limits.long_dual) || halves_agree(operands, limits, why));
  }

 private:
  std::vector<Limits> limits_;
};

}  // namespace

std::unique_ptr<Rules> make_legality(const Table& table) { return std::make_unique<Legality>(table); }

}  // namespace gpuasm::amd
