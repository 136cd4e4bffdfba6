// One instruction's access to memory, with its checks. Every primitive that reaches memory goes through it.
#pragma once

#include "emulator/context.hpp"

namespace gpuasm::emulator {

class Access {
 public:
  // Each lane moves `size` bytes, at a multiple of `alignment`.
  Access(Context& context, Space space, u32 size, u32 alignment, Touch::Kind kind)
      : context_(context), space_(space), size_(size), alignment_(alignment), kind_(kind) {}

  // Moves the bytes of `lanes`, which lie side by side in `data`, to or from their `addresses`.
  void move(u64 lanes, const u64* addresses, u8* data);
  // The same for `count` lanes from `lane` on, whose addresses follow each other; and for one lane.
  void move_run(int lane, int count, u64 address, u8* data);
  void move_one(int lane, u64 address, u8* data) { move_run(lane, 1, address, data); }
  // Adds the sectors and bank conflicts of such a move to the instruction's count.
  void profile(u64 lanes, const u64* addresses) const;

  // Whether lanes in a row may be moved as a run, and whether one lane may read for all at its address.
  bool allows_runs() const { return !(size_ & (alignment_ - 1)); }
  bool is_shareable() const { return kind_ == Touch::kRead && space_ != kLocal && space_ != kGeneric; }

  // Reads as an atomic does, which is checked when it writes.
  bool is_peek = false;

 private:
  bool writes() const { return kind_ != Touch::kRead && !is_peek; }
  Space resolve(u64& address) const;
  bool move_global(Space space, int lane, u64 address, u32 bytes, u8* data);
  bool move_shared(int lane, int count, u64 address, u8* data);
  bool move_in_block(Space space, int lane, int count, u64 address, u8* data);
  void check_order(Space space, Races& races, Races::Span span, int lane, const u8* memory, const u8* data);
  Touch touch(int lane) const;
  Fault conflict(const Touch& rival, int lane, Space space, u64 address) const;
  bool move_local(int lane, u64 address, u8* data);
  Fault fault(const char* cause, int lane, Space space, u64 address) const;

  Context& context_;
  Space space_;
  u32 size_, alignment_;
  Touch::Kind kind_;
};

// The warps that follow tend to take the rows that follow.
inline void prefetch_after(const u8* row, u32 bytes) {
  constexpr uintptr_t kRowsAhead = 8;
  uintptr_t ahead = reinterpret_cast<uintptr_t>(row) + kRowsAhead * bytes;
  for (u32 line = 0; line < bytes; line += kAlignment)
    __builtin_prefetch(reinterpret_cast<void*>(ahead + line));
}

// Where some aligned bytes of global memory are, if an `Access` would do nothing but copy them.
inline u8* unwatched_bytes(Context& context, u64 address, u32 bytes, bool writes) {
  const Memory::Mapped* region = context.recent_region();
  if (!region || !region->holds(address, bytes) || context.pending.is_used()) return nullptr;
  if (writes && !(region->writable && region->written->load())) return nullptr;
  if (context.is_guessing && region->writable) return nullptr;
  return region->bytes + (address - region->address);
}

// Calls `visit` with a shared address: as it is, or with a mask of `ranks` in each of those blocks.
template <class Visit>
void each_block(u32 address, u32 ranks, Visit visit) {
  if (!ranks) visit(address);
  for (; ranks; ranks &= ranks - 1)
    visit(u32(address & low_bits(kRankShift)) | first_lane(ranks) << kRankShift);
}

}  // namespace gpuasm::emulator
