// Global memory, and how clusters that run at once see it as if they had run one after another.
//
// The earliest unfinished work uses memory directly. Later work is a guess: it keeps its writes, and what it
// read, in a journal. When its turn comes, the journal is applied if memory still holds what was read, and
// otherwise the work is done again. Regions that nothing has written, such as inputs, need no journal.
#pragma once

#include <atomic>
#include <memory>

#include "emulator/launch.hpp"

namespace gpuasm::emulator {

class Memory {
 public:
  struct Mapped : Region {
    std::atomic<bool>* written;  // regions that overlap on the host share one
    bool may_change;             // it is writable, or shares that with one that is

    bool holds(u64 start, u64 count) const {
      return start - address < size && count <= size - (start - address);
    }
  };

  explicit Memory(const std::vector<Region>& regions);
  // The region with the byte at `address`, if any.
  const Mapped* find(u64 address) const;

 private:
  std::vector<Mapped> regions_;  // by address
  std::unique_ptr<std::atomic<bool>[]> written_;
};

class Journal {
 public:
  void read(const Memory::Mapped& region, const u8* from, size_t size, u8* to);
  void write(u8* to, size_t size, const u8* from);
  bool is_full() const { return used_ >= kMostPages; }
  // Whether every read would give the same now.
  bool is_current() const;
  void apply() const;
  void clear();

 private:
  static constexpr size_t kPageBytes = 1024, kMostPages = 1 << 12, kBuckets = 1 << 12;
  // A bit for each byte of a page.
  using Marks = std::array<u64, kPageBytes / 64>;

  struct Page {
    uintptr_t start;
    u32 next;  // in its bucket, counted from 1
    Marks read, written;
    u8 seen[kPageBytes], latest[kPageBytes];
  };

  static size_t bucket(uintptr_t start) { return (start * 0x9e3779b97f4a7c15 >> 40) % kBuckets; }
  Page& page(uintptr_t start);

  std::vector<std::unique_ptr<Page>> pages_;  // those past the used ones are spare
  size_t used_ = 0;
  bool has_reads_ = false;
  std::vector<u32> buckets_;
  std::vector<const std::atomic<bool>*> trusted_;  // the regions that were read as unwritten
};

// Fills memory that a kernel has no right to expect anything of. It depends on `position` alone.
void fill_with_noise(u8* bytes, size_t size, size_t position);

}  // namespace gpuasm::emulator
