// The instructions of a run. Each is fetched from Python when a warp first reaches it.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <unordered_map>

#include "emulator/stretch.hpp"

namespace gpuasm::emulator {

// What an instruction does may depend on a warp's mode, such as how it rounds, so each mode has its own.
struct Instruction {
  std::vector<Op> ops;
  u64 address = 0;
  u32 size = 0, mode = 0;
  u32 number = 0;  // in the order of fetching
  mutable std::atomic<const Instruction*> next{nullptr}, last_target{nullptr};
  Roles roles;

  bool fits_a_stretch = false;
  // The offset of the registers that say which lanes it applies to, or else those of an earlier instruction.
  i32 mask = kActive;
  // The stretches that start here: for when that mask lacks some lanes, and for when it has all.
  mutable Head heads[2];
  Lowered lowered;  // to make them from

  void run(Frame frame, Context& context) const { ops[0].run(ops.data(), frame, context); }
};

// Constants, each once, at offsets that count down from a start. They never move.
class Constants {
 public:
  Constants(char* base, i32 start) : base_(base), start_(start) {}

  // Throws a fault if there is no room.
  i32 place(const Words& words);

 private:
  char* base_;
  i32 start_;
  std::map<Words, i32> offsets_;
};

// Bytes of a warp's frame.
struct Extent {
  u32 start, end;
};

class Code {
 public:
  Code(const Launch& launch, Host& host);

  // Throws a fault if there is no code there.
  const Instruction* at(u64 address, u32 mode);
  const Instruction* after(const Instruction* instruction) {
    const Instruction* next = instruction->next.load(std::memory_order_acquire);
    if (!next) instruction->next = next = at(instruction->address + instruction->size, instruction->mode);
    return next;
  }
  const Instruction* target(const Instruction* from, u64 address, u32 mode) {
    const Instruction* last = from->last_target.load(std::memory_order_acquire);
    if (!last || last->address != address || last->mode != mode) from->last_target = last = at(address, mode);
    return last;
  }

  const Instruction& prologue() const { return prologue_; }
  // Whether a warp may wait with the prologue until its first turn, because no other warp can tell.
  bool may_defer_prologue() const { return may_defer_prologue_; }
  // Where the stretch is kept that a warp of a block starts with.
  Head& start_of(u32 warp) { return starts_[warp]; }
  // Counts a visit to a head without a stretch, and makes the stretch once there have been enough.
  const Stretch* warm(Context& context, Head& head, const Instruction& first, const Premises& premises);
  // Adds the runs of stretches to the counts of their instructions.
  void count_stretches(const std::vector<u64>& ends, std::vector<Count>& counts) const;

  const Instruction& numbered(u32 number);
  // What the offsets of constants count back from.
  char* constants() const { return constants_end_; }
  // The registers that the instructions fetched so far may write, and a number that grows when those do.
  std::vector<Extent> written();
  u32 written_version() const { return written_version_; }
  // Whether the suspect is a hazard on this path. The host is asked once for each.
  bool confirm(u32 suspect, const std::vector<u64>& path);

 private:
  void assemble(Lowered lowered, Instruction& instruction);
  void note_writes(const Lowered& lowered);

  const Launch& launch_;
  Host& host_;
  std::shared_mutex mutex_;
  Instruction prologue_;
  std::deque<Instruction> instructions_;
  std::map<std::pair<u64, u32>, const Instruction*> by_address_;
  std::map<std::pair<u32, std::vector<u64>>, bool> verdicts_;
  std::unique_ptr<char[]> storage_;
  char* constants_end_;
  // Stretches have their own, or whether the others find room would depend on timing.
  Constants constants_, stretch_constants_;
  bool may_defer_prologue_ = false;
  i32 latest_mask_ = kActive;
  std::vector<Head> starts_;
  std::deque<Stretch> stretches_;
  u32 ends_ = 0;
  std::set<std::pair<u32, u32>> written_;
  std::atomic<u32> written_version_{0};
};

// The first address in `bytes` at which vectors are aligned. Allocate `kAlignment` more than is needed.
constexpr size_t kAlignment = 64;
inline char* aligned(char* bytes) { return bytes + -reinterpret_cast<uintptr_t>(bytes) % kAlignment; }

}  // namespace gpuasm::emulator
