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

#include "emulator/shortcuts.hpp"

namespace gpuasm::emulator {

// What an instruction does may depend on a warp's mode, such as how it rounds, so each mode has its own.
struct Instruction {
  // The first op to run: if some lanes are off in the registers at offset `mask`, and if none is. An
  // instruction that does nothing has none.
  const Op* first[2] = {};
  i32 mask = 0;
  std::vector<Op> ops;
  u64 address = 0;
  u32 size = 0, mode = 0;
  u32 number = 0;  // in the order of fetching
  mutable std::atomic<const Instruction*> next{nullptr}, last_target{nullptr};
  Roles roles;

  void run(Frame frame, Context& context, u64 all_lanes) const {
    u64 lanes;
    std::memcpy(&lanes, frame.registers + mask, sizeof lanes);
    // A branch, which is predicted, and not an index, which would have to wait for the lanes.
    const Op* op = first[true];
    if (__builtin_expect(~lanes & all_lanes, 0)) op = first[false];
    if (op) op->run(op, frame, context);
  }
};

// Bytes of a warp's frame.
struct Extent {
  u32 start, end;
};

class Code {
 public:
  Code(const Launch& launch, Host& host, const Memory& memory);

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
  const Instruction& numbered(u32 number);
  // What the offsets of constants count back from.
  char* constants() const { return constants_end_; }
  // The registers that the instructions fetched so far may write, and a number that grows when those do.
  std::vector<Extent> written();
  u32 written_version() const { return written_version_; }
  // Whether the suspect is a hazard on this path. The host is asked once for each.
  bool confirm(u32 suspect, const std::vector<u64>& path);

 private:
  void assemble(const Lowered& lowered, Instruction& instruction);
  std::vector<Draft> read(const Lowered& lowered);
  Op with_handler(const Draft& draft) const;
  void note_writes(const std::vector<Draft>& ops);
  i32 constant(u32 value);

  const Launch& launch_;
  Host& host_;
  const Memory& memory_;
  Vectors vectors_;
  std::shared_mutex mutex_;
  Instruction prologue_;
  std::deque<Instruction> instructions_;
  std::map<std::pair<u64, u32>, const Instruction*> by_address_;
  std::map<std::pair<u32, std::vector<u64>>, bool> verdicts_;
  std::unique_ptr<char[]> constants_;
  char* constants_end_;
  std::unordered_map<u32, i32> constant_offsets_;
  std::set<std::pair<u32, u32>> written_;
  std::atomic<u32> written_version_{0};
};

// The first address in `bytes` at which vectors are aligned. Allocate `kAlignment` more than is needed.
constexpr size_t kAlignment = 64;
inline char* aligned(char* bytes) { return bytes + -reinterpret_cast<uintptr_t>(bytes) % kAlignment; }

}  // namespace gpuasm::emulator
