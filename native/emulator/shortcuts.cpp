#include "emulator/shortcuts.hpp"

#include <algorithm>
#include <set>

namespace gpuasm::emulator {
namespace {

// Whether its operands are all that it reads and writes of the frame, and it runs just once.
bool is_plain(const Draft& draft) {
  static const std::set<std::string> kPlain = {"load",    "store",  "write", "broadcast", "lanes_of",
                                               "lane_id", "ballot", "first", "shuffle",   "state",
                                               "guard",   "jump",   "exit",  "fail",      "rounding"};
  return draft.primitive->is_lanewise || kPlain.count(draft.primitive->name);
}

bool is(const Draft& draft, const char* name) { return draft.primitive->name == name; }

bool names(const Draft& draft, i32 offset) {
  return std::count(draft.op.at, draft.op.at + kOperands, offset);
}

void rename(std::vector<Draft>& ops, i32 from, i32 to) {
  for (Draft& draft : ops) std::replace(draft.op.at, draft.op.at + kOperands, from, to);
}

// Of a `write` to all lanes.
void make_copy(Draft& draft) {
  static const Primitive& copy = *std::find_if(primitives().begin(), primitives().end(),
                                               [](const Primitive& each) { return each.name == "copy"; });
  i32 target = draft.op.at[0], value = draft.op.at[1];
  draft = {&copy, {nullptr, draft.op.lanes, {target, target, value, value}, {}}};
}

// The lanes of a `guard` or a `write`.
const i32* lanes_of(const Draft& draft) {
  return is(draft, "guard") ? draft.op.at : is(draft, "write") ? draft.op.at + 2 : nullptr;
}

}  // namespace

bool Shortcuts::is_temporary(i32 offset) const {
  bool is_uniform_one = offset >= i32(sizeof(u64)) && offset < i32(launch.first_register);
  return is_uniform_one || offset >= i32(launch.registers.size());
}

bool Shortcuts::is_mask(const i32* lanes) const {
  return lanes[0] >= 0 && !is_temporary(lanes[0]) && (launch.lanes <= 32 || lanes[1] == lanes[0] + 4);
}

bool Shortcuts::has_all(const i32* lanes, std::optional<i32> full) const {
  if (lanes[0] < 0 && lanes[1] < 0) return constants.wide(lanes) == low_bits(launch.lanes);
  return is_mask(lanes) && lanes[0] == full;
}

std::optional<i32> Shortcuts::mask(const std::vector<Draft>& ops) const {
  for (const Draft& draft : ops)
    if (const i32* lanes = lanes_of(draft); lanes && is_mask(lanes)) return lanes[0];
  return std::nullopt;
}

std::vector<Draft> Shortcuts::take(std::vector<Draft> ops, std::optional<i32> full) const {
  if (!std::all_of(ops.begin(), ops.end(), is_plain)) return ops;
  for (size_t index = 0; index < ops.size();) {
    const i32* lanes = lanes_of(ops[index]);
    bool is_for_all = lanes && has_all(lanes, full);
    if (is_for_all ? is(ops[index], "guard") || write_at_once(ops, index) : fold(ops, index)) {
      ops.erase(ops.begin() + index);
      continue;
    }
    if (is_for_all) make_copy(ops[index]);
    ++index;
  }
  return ops;
}

// Puts constants in the place of an op's results, if they are known.
bool Shortcuts::fold(std::vector<Draft>& ops, size_t index) const {
  const Op op = ops[index].op;
  if (is(ops[index], "broadcast") && op.at[1] < 0) {
    rename(ops, op.at[0], op.at[1]);
    return true;
  }
  u32 space = op.parameter[0], size = op.parameter[1], alignment = op.parameter[2];
  if (!is(ops[index], "load") || space != kConstant || op.at[2] >= 0 || op.at[3] >= 0) return false;
  u64 address = constants.wide(op.at + 2);
  const Memory::Mapped* region = memory.find(address);
  if (!region || region->writable || !region->holds(address, size) || address % alignment) return false;
  u32 words[4] = {};
  std::memcpy(words, region->bytes + (address - region->address), size);
  for (u32 word = 0; word * 4 < size; ++word) rename(ops, op.at[4 + word], constant(words[word]));
  return true;
}

// Makes the op that computes the value of a `write` put it in the register, if no later op minds.
bool Shortcuts::write_at_once(std::vector<Draft>& ops, size_t index) const {
  i32 target = ops[index].op.at[0], value = ops[index].op.at[1];
  if (!is_temporary(value)) return false;
  // Each temporary is set once, by the first op that names it.
  size_t source = 0;
  while (!names(ops[source], value)) ++source;
  bool reads_first = ops[source].primitive->is_lanewise || is(ops[source], "load");
  if (!reads_first && names(ops[source], target)) return false;
  for (size_t later = source + 1; later < ops.size(); ++later)
    if (later != index && (names(ops[later], target) || is(ops[later], "guard"))) return false;
  rename(ops, value, target);
  return true;
}

}  // namespace gpuasm::emulator
