#include "emulator/memory.hpp"

#include <algorithm>

namespace gpuasm::emulator {
namespace {

// Calls `visit(start, count)` for each run of set bits.
template <class Visit>
void each_run(u64 bits, Visit visit) {
  while (bits) {
    int start = first_lane(bits);
    u64 gaps = ~(bits >> start);
    int count = gaps ? first_lane(gaps) : 64;
    visit(start, count);
    bits &= ~low_bits(start + count);
  }
}

}  // namespace

Memory::Memory(const std::vector<Region>& regions) : written_(new std::atomic<bool>[regions.size()]()) {
  for (const Region& region : regions)
    if (region.size) regions_.push_back({region, nullptr});
  std::sort(regions_.begin(), regions_.end(), [](auto& a, auto& b) { return std::less()(a.bytes, b.bytes); });
  uintptr_t end = 0;
  size_t groups = 0;
  for (Mapped& region : regions_) {
    uintptr_t start = reinterpret_cast<uintptr_t>(region.bytes);
    if (start >= end) ++groups;
    region.written = &written_[groups - 1];
    end = std::max<uintptr_t>(end, start + region.size);
  }
  std::sort(regions_.begin(), regions_.end(), [](auto& a, auto& b) { return a.address < b.address; });
}

const Memory::Mapped* Memory::find(u64 address) const {
  auto after = std::upper_bound(regions_.begin(), regions_.end(), address,
                                [](u64 address, const Mapped& region) { return address < region.address; });
  return after != regions_.begin() && after[-1].holds(address, 1) ? &after[-1] : nullptr;
}

Journal::Line& Journal::line(uintptr_t start) {
  if (buckets_.empty()) buckets_.resize(kBuckets);
  u32& head = buckets_[bucket(start)];
  for (u32 number = head; number; number = lines_[number - 1].next)
    if (lines_[number - 1].start == start) return lines_[number - 1];
  Line& added = lines_.emplace_back();
  added.start = start;
  added.next = std::exchange(head, lines_.size());
  return added;
}

void Journal::read(const Memory::Mapped& region, const u8* from, size_t size, u8* to) {
  if (!region.written->load()) {
    if (std::find(trusted_.begin(), trusted_.end(), region.written) == trusted_.end())
      trusted_.push_back(region.written);
    std::memcpy(to, from, size);
    return;
  }
  for (uintptr_t at = reinterpret_cast<uintptr_t>(from), end = at + size; at < end;) {
    size_t offset = at % kLineBytes, count = std::min(kLineBytes - offset, end - at);
    Line& kept = line(at - offset);
    u64 fresh = low_bits(count) << offset & ~(kept.read | kept.written);
    each_run(fresh, [&](int start, int length) {
      std::memcpy(kept.seen + start, reinterpret_cast<const u8*>(kept.start + start), length);
      std::memcpy(kept.latest + start, kept.seen + start, length);
    });
    kept.read |= fresh;
    std::memcpy(to, kept.latest + offset, count);
    to += count;
    at += count;
  }
}

void Journal::write(u8* to, size_t size, const u8* from) {
  for (uintptr_t at = reinterpret_cast<uintptr_t>(to), end = at + size; at < end;) {
    size_t offset = at % kLineBytes, count = std::min(kLineBytes - offset, end - at);
    Line& kept = line(at - offset);
    kept.written |= low_bits(count) << offset;
    std::memcpy(kept.latest + offset, from, count);
    from += count;
    at += count;
  }
}

bool Journal::is_current() const {
  bool same = std::none_of(trusted_.begin(), trusted_.end(), [](auto* written) { return written->load(); });
  for (const Line& kept : lines_)
    each_run(kept.read, [&](int start, int length) {
      same = same && !std::memcmp(kept.seen + start, reinterpret_cast<const u8*>(kept.start + start), length);
    });
  return same;
}

void Journal::apply() const {
  for (const Line& kept : lines_)
    each_run(kept.written, [&](int start, int length) {
      std::memcpy(reinterpret_cast<u8*>(kept.start + start), kept.latest + start, length);
    });
}

void Journal::clear() {
  for (const Line& kept : lines_) buckets_[bucket(kept.start)] = 0;
  lines_.clear();
  trusted_.clear();
}

void fill_with_noise(u8* bytes, size_t size, size_t position) {
  static const std::vector<u8> noise = [] {
    std::vector<u8> made(65521);  // a prime, so that no tile repeats another
    u64 state = 1;
    for (u8& byte : made) byte = (state = state * 6364136223846793005 + 1442695040888963407) >> 56;
    return made;
  }();
  while (size) {
    size_t start = position % noise.size(), count = std::min(size, noise.size() - start);
    std::memcpy(bytes, noise.data() + start, count);
    bytes += count;
    position += count;
    size -= count;
  }
}

}  // namespace gpuasm::emulator
