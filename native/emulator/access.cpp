#include "emulator/access.hpp"

namespace gpuasm::emulator {
namespace {

constexpr u64 kWindowBytes = u64(1) << 32;
// As `effects.Space.TENSOR` has them.
constexpr u32 kTensorRows = 128, kTensorRowBytes = 2048, kTensorRowStride = 1 << 18;
constexpr u32 kSectorBytes = 32, kBanks = 32, kBankBytes = 4;
constexpr u32 kLocalStep = 64;  // local memory gets its noise in pieces of this size, when it is first used

void copy(u8* memory, u8* data, u32 size, bool writes) {
  u8 *to = writes ? memory : data, *from = writes ? data : memory;
  if (size == 4)
    std::memcpy(to, from, 4);
  else
    std::memcpy(to, from, size);
}

size_t sort_distinct(std::vector<u64>& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
  return items.size();
}

}  // namespace

Space Access::resolve(u64& address) const {
  if (space_ != kGeneric) return space_;
  for (auto [space, window] :
       {std::pair(kShared, context_.launch.shared_window), {kLocal, context_.launch.local_window}}) {
    if (address - window < kWindowBytes) {
      address -= window;
      return space;
    }
  }
  return kGlobal;
}

Fault Access::fault(const char* cause, int lane, Space space, u64 address) const {
  return {cause, lane, address, space, size_, kind_ != Touch::kRead};
}

void Access::move(u64 lanes, const u64* addresses, u8* data) {
  while (lanes) {
    int lane = first_lane(lanes), end = lane + 1;
    int gap = ~lanes >> lane ? lane + first_lane(~lanes >> lane) : kMostLanes;
    if (allows_runs())
      while (end < gap && addresses[end] == addresses[end - 1] + size_) ++end;
    move_run(lane, end - lane, addresses[lane], data + lane * size_);
    for (; is_shareable() && end < gap && addresses[end] == addresses[end - 1]; ++end)
      copy(data + (end - 1) * size_, data + end * size_, size_, false);
    lanes &= ~low_bits(end);
  }
}

void Access::move_run(int lane, int count, u64 address, u8* data) {
  u64 inside = address;
  Space space = resolve(inside);
  if (address & (alignment_ - 1)) throw fault("misaligned", lane, space, inside);
  bool has_moved = space == kShared   ? move_shared(lane, count, inside, data)
                   : space == kLocal  ? count == 1 && move_local(lane, inside, data)
                   : space >= kTensor ? move_in_block(space, lane, count, inside, data)
                                      : move_global(space, lane, inside, count * size_, data);
  if (has_moved) return;
  if (count == 1) throw fault("outside", lane, space, inside);
  for (int n = 0; n < count; ++n) move_run(lane + n, 1, address + n * size_, data + n * size_);
}

inline bool Access::move_global(Space space, int lane, u64 address, u32 bytes, u8* data) {
  const Memory::Mapped*& region = context_.recent_region();
  if (!region || !region->holds(address, bytes)) region = context_.memory.find(address);
  if (!region || !region->holds(address, bytes) || (kind_ != Touch::kRead && !region->writable)) return false;
  u8* memory = region->bytes + (address - region->address);
  prefetch_after(memory, bytes);
  if (context_.pending.is_used() && context_.launch.finds_hazards && !is_peek) {
    if (const Touch* rival = context_.pending.rival(*region, address, bytes, writes()))
      throw conflict(*rival, lane, space, address);
    if (context_.pending.current) context_.pending.note(*region, address, bytes, touch(lane));
  }
  if (writes() && !region->written->load()) region->written->store(true);
  // A guess at what an atomic finds would nearly always be wrong.
  if (context_.is_guessing && (is_peek || context_.journal.is_full())) context_.take_turn();
  if (!context_.is_guessing || !region->writable)
    copy(memory, data, bytes, writes());
  else if (writes())
    context_.journal.write(memory, bytes, data);
  else
    context_.journal.read(*region, memory, bytes, data);
  return true;
}

bool Access::move_shared(int lane, int count, u64 address, u8* data) {
  const Launch& launch = context_.launch;
  u64 rank = address >> kRankShift;
  address -= rank << kRankShift;
  if (rank >= context_.blocks.size() || address < launch.shared_start || address > launch.shared_end ||
      address + count * size_ > launch.shared_end)
    return false;
  Block& block = context_.blocks[rank];
  u8* memory = block.shared.data() + address;
  block.has_used_shared = true;
  if (launch.finds_races || context_.pending.is_used())
    check_order(kShared, block.races, {u32(address), size_, count}, lane, memory, data);
  copy(memory, data, count * size_, writes());
  return true;
}

// The high word of the address is the block's rank.
bool Access::move_in_block(Space space, int lane, int count, u64 address, u8* data) {
  u64 rank = address >> 32, row = u32(address) / kTensorRowStride, offset = u32(address) % kTensorRowStride;
  u64 bytes = count * size_;
  if (rank >= context_.blocks.size()) return false;
  Block& block = context_.blocks[rank];
  if (space == kBlock) {
    if (row || offset + bytes > block.words.size()) return false;
    copy(&block.words[offset], data, bytes, writes());
    return true;
  }
  if (row >= kTensorRows || offset + bytes > kTensorRowBytes) return false;
  if (block.tensor.empty()) {
    block.tensor.resize(kTensorRows * kTensorRowBytes);
    fill_with_noise(block.tensor.data(), block.tensor.size(), 0);
    block.tensor_races.reset(block.tensor.size(), context_.blocks.size() * context_.launch.warps());
  }
  offset += row * kTensorRowBytes;
  check_order(kTensor, block.tensor_races, {u32(offset), size_, count}, lane, &block.tensor[offset], data);
  copy(&block.tensor[offset], data, bytes, writes());
  return true;
}

void Access::check_order(Space space, Races& races, Races::Span span, int lane, const u8* memory,
                         const u8* data) {
  if (is_peek || context_.instruction == &context_.code.prologue()) return;
  Clock& clock = context_.warp->clock;
  Races::Verdict verdict =
      writes() ? races.write(span, touch(lane), clock, memory, data) : races.read(span, touch(lane), clock);
  if (verdict.saw_signal) clock.learn(context_.signalled);
  if (!verdict.rival) return;
  Fault found = conflict(*verdict.rival, verdict.lane, space, span.address + (verdict.lane - lane) * size_);
  if (found.cause == "race" ? context_.launch.finds_races : context_.launch.finds_hazards) throw found;
}

inline Touch Access::touch(int lane) const {
  const Warp& warp = *context_.warp;
  u32 queue = context_.pending.current, number = queue ? queue : warp.number;
  Touch::Kind kind = queue && kind_ == Touch::kSignal ? Touch::kWrite : kind_;
  return {warp.clock.counts[number], context_.instruction->number, uint16_t(number), u8(lane), kind};
}

Fault Access::conflict(const Touch& rival, int lane, Space space, u64 address) const {
  const Pending& pending = context_.pending;
  bool comes_late = pending.current && writes() && rival.kind == Touch::kRead;
  Fault found = fault(pending.is_queue(rival.warp) ? "early"
                      : comes_late                 ? "late"
                                                   : "race",
                      lane, space, address);
  found.other_address = context_.code.numbered(rival.instruction).address;
  found.other_thread =
      pending.warp_of(rival.warp) % context_.launch.warps() * context_.launch.lanes + rival.lane;
  found.other_writes = rival.kind != Touch::kRead;
  return found;
}

bool Access::move_local(int lane, u64 address, u8* data) {
  u32 each = context_.launch.local_size;
  if (address > each || address + size_ > each) return false;
  Warp& warp = *context_.warp;
  if (address < warp.local_low || address + size_ > warp.local_high) {
    u32 low = address / kLocalStep * kLocalStep;
    u32 high = std::min<u64>(each, (address + size_ + kLocalStep - 1) / kLocalStep * kLocalStep);
    if (!warp.local_high) warp.local_low = warp.local_high = low;
    for (size_t start = 0; start < size_t(each) * context_.launch.lanes; start += each) {
      u8* own = warp.local.get() + start;
      if (low < warp.local_low) fill_with_noise(own + low, warp.local_low - low, start + low);
      if (high > warp.local_high)
        fill_with_noise(own + warp.local_high, high - warp.local_high, start + warp.local_high);
    }
    warp.local_low = std::min(warp.local_low, low);
    warp.local_high = std::max(warp.local_high, high);
  }
  copy(warp.local.get() + size_t(each) * lane + address, data, size_, writes());
  return true;
}

// Shared memory serves as many lanes at a time as could fill its banks once, and at most 32.
void Access::profile(u64 lanes, const u64* addresses) const {
  Count& count = context_.count();
  int together = std::min(kBanks, kBanks * kBankBytes / size_);
  std::vector<u64> sectors, words;
  for (int start = 0; start < kMostLanes; start += together) {
    words.clear();
    for (u64 rest = lanes & low_bits(together) << start; rest; rest &= rest - 1) {
      u64 address = addresses[first_lane(rest)];
      Space space = resolve(address);
      if (space != kGlobal && space != kShared) continue;
      u32 unit = space == kGlobal ? kSectorBytes : kBankBytes;
      for (u64 n = address / unit; n <= (address + size_ - 1) / unit; ++n)
        (space == kGlobal ? sectors : words).push_back(n);
    }
    if (!sort_distinct(words)) continue;
    u32 loads[kBanks] = {};
    for (u64 word : words) ++loads[word % kBanks];
    u32 passes = *std::max_element(loads, loads + kBanks);
    count.passes += passes;
    count.conflicts += passes - 1;
  }
  count.sectors += sort_distinct(sectors);
}

}  // namespace gpuasm::emulator
