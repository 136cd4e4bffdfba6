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

// The same for the bits of many words. A run of whole words is one.
template <size_t size, class Visit>
void each_run(const std::array<u64, size>& words, Visit visit) {
  for (size_t word = 0; word < size; ++word) {
    size_t first = word;
    while (word < size && !~words[word]) ++word;
    if (word > first) visit(64 * first, 64 * (word - first));
    if (word < size) each_run(words[word], [&](int start, int count) { visit(64 * word + start, count); });
  }
}

// Calls `visit(word, bits)` for each word that holds some of `count` bits from `start` on.
template <class Visit>
void each_word(size_t start, size_t count, Visit visit) {
  size_t last = start + count - 1, word = start / 64;
  u64 bits = ~u64(0) << start % 64;
  for (; word < last / 64; ++word, bits = ~u64(0)) visit(word, bits);
  visit(word, bits & ~u64(0) >> (63 - last % 64));
}

}  // namespace

Memory::Memory(const std::vector<Region>& regions) : written_(new std::atomic<bool>[regions.size()]()) {
  for (const Region& region : regions)
    if (region.size) regions_.push_back({region, nullptr, false});
  std::sort(regions_.begin(), regions_.end(), [](auto& a, auto& b) { return std::less()(a.bytes, b.bytes); });
  uintptr_t end = 0;
  size_t groups = 0;
  for (Mapped& region : regions_) {
    uintptr_t start = reinterpret_cast<uintptr_t>(region.bytes);
    if (start >= end) ++groups;
    region.written = &written_[groups - 1];
    end = std::max<uintptr_t>(end, start + region.size);
  }
  std::vector<bool> is_writable(groups);
  auto group_of = [&](const Mapped& region) { return region.written - written_.get(); };
  for (const Mapped& region : regions_)
    if (region.writable) is_writable[group_of(region)] = true;
  for (Mapped& region : regions_) region.may_change = is_writable[group_of(region)];
  std::sort(regions_.begin(), regions_.end(), [](auto& a, auto& b) { return a.address < b.address; });
}

const Memory::Mapped* Memory::find(u64 address) const {
  auto after = std::upper_bound(regions_.begin(), regions_.end(), address,
                                [](u64 address, const Mapped& region) { return address < region.address; });
  return after != regions_.begin() && after[-1].holds(address, 1) ? &after[-1] : nullptr;
}

inline Journal::Page& Journal::page(uintptr_t start) {
  if (buckets_.empty()) buckets_.resize(kBuckets);
  u32& head = buckets_[bucket(start)];
  for (u32 number = head; number; number = pages_[number - 1]->next)
    if (pages_[number - 1]->start == start) return *pages_[number - 1];
  if (used_ == pages_.size()) pages_.emplace_back(new Page);
  Page& added = *pages_[used_++];
  added.start = start;
  added.next = std::exchange(head, used_);
  added.read = added.written = {};
  return added;
}

void Journal::read(const Memory::Mapped& region, const u8* from, size_t size, u8* to) {
  if (!region.written->load()) {
    if (std::find(trusted_.begin(), trusted_.end(), region.written) == trusted_.end())
      trusted_.push_back(region.written);
    std::memcpy(to, from, size);
    return;
  }
  has_reads_ = true;
  for (uintptr_t at = reinterpret_cast<uintptr_t>(from), end = at + size; at < end;) {
    size_t offset = at % kPageBytes, count = std::min(kPageBytes - offset, end - at);
    Page& kept = page(at - offset);
    each_word(offset, count, [&](size_t word, u64 bits) {
      u64 fresh = bits & ~(kept.read[word] | kept.written[word]);
      each_run(fresh, [&](int bit, int length) {
        size_t start = 64 * word + bit;
        std::memcpy(kept.seen + start, reinterpret_cast<const u8*>(kept.start + start), length);
        std::memcpy(kept.latest + start, kept.seen + start, length);
      });
      kept.read[word] |= fresh;
    });
    std::memcpy(to, kept.latest + offset, count);
    to += count;
    at += count;
  }
}

void Journal::write(u8* to, size_t size, const u8* from) {
  for (uintptr_t at = reinterpret_cast<uintptr_t>(to), end = at + size; at < end;) {
    size_t offset = at % kPageBytes, count = std::min(kPageBytes - offset, end - at);
    Page& kept = page(at - offset);
    each_word(offset, count, [&](size_t word, u64 bits) { kept.written[word] |= bits; });
    std::memcpy(kept.latest + offset, from, count);
    from += count;
    at += count;
  }
}

bool Journal::is_current() const {
  bool same = std::none_of(trusted_.begin(), trusted_.end(), [](auto* written) { return written->load(); });
  for (size_t number = 0; has_reads_ && number < used_; ++number) {
    const Page& kept = *pages_[number];
    each_run(kept.read, [&](size_t start, size_t length) {
      same = same && !std::memcmp(kept.seen + start, reinterpret_cast<const u8*>(kept.start + start), length);
    });
  }
  return same;
}

void Journal::apply() const {
  for (size_t number = 0; number < used_; ++number) {
    const Page& kept = *pages_[number];
    each_run(kept.written, [&](size_t start, size_t length) {
      std::memcpy(reinterpret_cast<u8*>(kept.start + start), kept.latest + start, length);
    });
  }
}

void Journal::clear() {
  while (used_) buckets_[bucket(pages_[--used_]->start)] = 0;
  has_reads_ = false;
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
