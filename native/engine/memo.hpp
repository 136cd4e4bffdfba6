// Remembers something about recently seen instructions. Compiled code repeats itself, so most are known.
//
// Facts lie packed in the order in which they were learned, which is much the order in which they are asked
// for again. A small index leads to them, and answers most misses without a look at any fact.
#pragma once

#include <memory>
#include <type_traits>
#include <vector>

#include "engine/table.hpp"

namespace gpuasm {

template <class Fact>
class Memo {
  static_assert(std::is_trivially_destructible_v<Fact> && alignof(Fact) <= sizeof(uint64_t));

 public:
  // The calling thread's memo, which lasts while it is asked for with the same engine and `purpose`.
  // Inlined, it would have its caller look up the thread's storage at each use.
  [[gnu::noinline]] static Memo& of(const Engine& engine, int purpose = 0) {
    thread_local std::unique_ptr<Memo> memo = std::make_unique<Memo>();
    Bits owner{{engine.table->serial, uint64_t(purpose), engine.modes.limb[2]}};
    if (owner != memo->owner_) {
      memo->owner_ = owner, memo->unit_ = engine.syntax().unit, memo->refused_ = 0;
      memo->index_.clear();
    }
    return *memo;
  }

  // What was kept for the instruction that starts `code`, or null.
  const Fact* find(const uint8_t* code, size_t available) {
    if (index_.empty() || available < kLongest) return nullptr;
    for (size_t size = unit_; size <= longest(); size += unit_) {
      if (const Fact* fact = look_up(key_of(code, size))) return fact;
    }
    return nullptr;
  }

  // Room for a fact that follows from the first `size` bytes of `code` alone, and for `extra` bytes right
  // behind it; or null.
  Fact* keep(const uint8_t* code, size_t available, size_t size, size_t extra = 0) {
    if (available < kLongest || size > longest() || size % unit_) return nullptr;
    if (index_.empty() && ++refused_ < kWarmUp) return nullptr;
    Key key = key_of(code, size);
    size_t words = key.words + (sizeof(Fact) + extra + 7) / 8;
    if (index_.empty() || used_ + words > kCapacity) start_afresh();

    Bucket& bucket = index_[key.hash % kBuckets];
    bucket = {{key.tag | uint32_t(used_), bucket.entries[0]}};
    uint64_t* record = &records_[used_];
    std::copy_n(key.bits, key.words, record);
    used_ += words;
    return new (record + key.words) Fact;
  }

 private:
  static constexpr size_t kLongest = 16, kBuckets = 1 << 16;
  // An entry of the index is a tag above the place of a record, which counts words of 8 bytes.
  static constexpr uint32_t kCapacity = 1 << 20, kTagMask = ~(kCapacity - 1);
  // A small input would spend longer clearing the index than it could save.
  static constexpr int kWarmUp = 512;

  struct Key {
    uint64_t bits[2];
    uint32_t words, hash;
    uint32_t tag;  // never 0. Its lowest two bits tell the sizes apart
  };
  struct Bucket {
    uint32_t entries[2];  // the newer first
  };

  size_t longest() const { return std::min(2 * unit_, kLongest); }

  Key key_of(const uint8_t* code, size_t size) const {
    uint64_t halves[2];
    std::memcpy(halves, code, sizeof halves);
    uint64_t low = halves[0] & low_mask(8 * size), high = size > 8 ? halves[1] & low_mask(8 * size - 64) : 0;
    uint32_t hash = Bits{{low, high, 0}}.hash();
    uint32_t tag = (hash & kTagMask << 2) | (size == unit_ ? 1 : 2) * kCapacity;
    return {{low, high}, size > 8 ? 2u : 1u, hash, tag};
  }

  const Fact* look_up(const Key& key) const {
    for (uint32_t entry : index_[key.hash % kBuckets].entries) {
      if ((entry & kTagMask) != key.tag) continue;
      const uint64_t* record = &records_[entry & ~kTagMask];
      if (record[0] == key.bits[0] && (key.words == 1 || record[1] == key.bits[1]))
        return reinterpret_cast<const Fact*>(record + key.words);
    }
    return nullptr;
  }

  void start_afresh() {
    if (!records_) records_.reset(new uint64_t[kCapacity]);  // its pages are touched only as they fill
    index_.assign(kBuckets, {});
    used_ = 0;
  }

  std::vector<Bucket> index_;
  std::unique_ptr<uint64_t[]> records_;  // each is its key's bits, and then the fact
  size_t used_ = 0;
  Bits owner_;
  size_t unit_ = 0;
  int refused_ = 0;
};

}  // namespace gpuasm
