// Remembers something about recently seen instructions. Compiled code repeats itself, so most are known.
//
// Facts lie packed in the order in which they were learned, which is much the order in which they are asked
// for again. A small index leads to them, and answers most misses without a look at any fact.
//
// All threads share what they learn. A fact is complete before the index leads to it, and never changes, so
// only the start of a pass takes a lock. Two threads may learn the same fact, which does no harm.
#pragma once

#include <atomic>
#include <cstdlib>
#include <deque>
#include <memory>
#include <mutex>
#include <type_traits>

#include "engine/table.hpp"

namespace gpuasm {

// One pass's handle on the facts of an engine. The pass goes forward through one run of code.
template <class Fact>
class Memo {
  static_assert(std::is_trivially_copyable_v<Fact> && alignof(Fact) <= sizeof(uint64_t));

 public:
  // For a pass over `size` bytes of code. Passes with another `purpose` know other facts.
  Memo(const Engine& engine, size_t size, int purpose = 0)
      : owner_{{engine.table->serial, uint64_t(purpose), engine.modes.limb[2]}}, unit_(engine.syntax().unit) {
    if (size >= kLongest) open(size);
  }

  // What was kept for the instruction that starts `code`, or null. It lasts until the next `keep`.
  const Fact* find(const uint8_t* code, size_t available) {
    if (!store_ || available < kLongest) return nullptr;
    fetch_ahead(code, available);
    const size_t likely = likely_size(code);
    if (const Fact* fact = look_up(key_of(code, likely))) return fact;
    const size_t other = likely == unit_ ? longest() : unit_;
    return other == likely ? nullptr : look_up(key_of(code, other));
  }

  // Keeps a fact that follows from the first `size` bytes of `code` alone, with `extra` right behind it.
  bool keep(const uint8_t* code, size_t available, size_t size, const Fact& fact,
            std::string_view extra = {}) {
    if (!store_ || available < kLongest || (size != unit_ && size != longest())) return false;
    Key key = key_of(code, size);
    size_t words = key.words + (sizeof fact + extra.size() + 7) / 8;
    size_t place = store_->used.fetch_add(words, std::memory_order_relaxed);
    if (place + words > kCapacity) {
      open(0);
      return false;
    }
    uint64_t* record = &store_->records[place];
    std::copy_n(key.bits, key.words, record);
    Fact* kept = new (record + key.words) Fact(fact);
    extra.copy(reinterpret_cast<char*>(kept + 1), extra.size());

    if (size != likely_size(code))
      store_->is_long[code[kFamilyByte]].store(size > unit_, std::memory_order_relaxed);
    Bucket& bucket = store_->index[key.hash % kBuckets];
    uint64_t entries = bucket.load(std::memory_order_relaxed);
    while (
        !bucket.compare_exchange_weak(entries, entries << 32 | key.tag | place, std::memory_order_release)) {
    }
    return true;
  }

 private:
  static constexpr size_t kLongest = 16, kBuckets = 1 << 17;
  // An entry of the index is a tag above the place of a record, which counts words of 8 bytes.
  static constexpr uint32_t kCapacity = 1 << 21, kTagMask = ~(kCapacity - 1);
  // Until passes have covered this many bytes, a store would cost more time than it could save.
  static constexpr size_t kWarmUp = 16 << 10;
  // Waiting for the index would be most of a look-up's time, so it is fetched this many instructions ahead.
  static constexpr size_t kUnitsAhead = 24, kRecent = 8, kUsualWords = 6;
  // Where instructions differ in size, this byte nearly always tells which.
  static constexpr size_t kFamilyByte = 3;
  // A library's modules are read on several threads, and may be for as many targets.
  static constexpr size_t kMostOwners = 4;

  // Two entries, the newer in the low half.
  using Bucket = std::atomic<uint64_t>;

  // Its pages are touched only as they fill.
  struct Store {
    Store() {
      if (!index) throw std::bad_alloc();
    }
    ~Store() { std::free(index); }

    std::unique_ptr<uint64_t[]> records{new uint64_t[kCapacity]};  // each is its key's bits, then the fact
    Bucket* index = static_cast<Bucket*>(std::calloc(kBuckets, sizeof(Bucket)));
    std::atomic<bool> is_long[256] = {};  // by the family's byte
    alignas(64) std::atomic<size_t> used = 0;
  };

  struct Owner {
    Bits name;
    size_t covered = 0;
    std::shared_ptr<Store> store;
  };

  struct Key {
    uint64_t bits[2];
    uint32_t words, hash;
    uint32_t tag;  // never 0. Its lowest two bits tell the sizes apart
  };

  struct Hashed {
    uint32_t hash, tag;
  };

  // A full store gives way to an empty one, and goes once no pass uses it.
  [[gnu::noinline]] void open(size_t size) {
    static std::mutex mutex;
    static auto& owners = *new std::deque<Owner>;  // never destroyed, as other threads may outlast `main`
    std::lock_guard lock(mutex);
    auto owner = std::find_if(owners.begin(), owners.end(), [&](Owner& each) { return each.name == owner_; });
    if (owner == owners.end()) {
      if (owners.size() == kMostOwners) owners.pop_front();
      owner = owners.insert(owners.end(), {owner_, 0, nullptr});
    }
    owner->covered += size;
    if (owner->covered >= kWarmUp && (!owner->store || owner->store->used > kCapacity))
      owner->store = std::make_shared<Store>();
    store_ = owner->store;
  }

  size_t longest() const { return std::min(2 * unit_, kLongest); }

  size_t likely_size(const uint8_t* code) const {
    return store_->is_long[code[kFamilyByte]].load(std::memory_order_relaxed) ? longest() : unit_;
  }

  // A wrong guess of a size only wastes a few fetches.
  void fetch_ahead(const uint8_t* code, size_t available) {
    const uint8_t* last = code + std::min(kUnitsAhead * unit_, available - kLongest);
    for (ahead_ = std::max(ahead_, code); ahead_ <= last;) {
      const size_t size = likely_size(ahead_);
      const Key key = key_of(ahead_, size);
      __builtin_prefetch(&store_->index[key.hash % kBuckets]);
      // The bucket that was asked for a few instructions ago has come, and tells which record to fetch.
      Hashed& earlier = recent_[fetched_++ % kRecent];
      uint64_t entries = store_->index[earlier.hash % kBuckets].load(std::memory_order_relaxed);
      if ((entries & kTagMask) != earlier.tag) entries >>= 32;
      const size_t place = entries & (kCapacity - 1);
      __builtin_prefetch(&store_->records[place]);
      __builtin_prefetch(&store_->records[std::min<size_t>(place + kUsualWords, kCapacity - 1)]);
      earlier = {key.hash, key.tag};
      ahead_ += size;
    }
  }

  Key key_of(const uint8_t* code, size_t size) const {
    uint64_t halves[2];
    std::memcpy(halves, code, sizeof halves);
    uint64_t low = halves[0] & low_mask(8 * size), high = size > 8 ? halves[1] & low_mask(8 * size - 64) : 0;
    uint32_t hash = Bits{{low, high, 0}}.hash();
    uint32_t tag = (hash & kTagMask << 2) | (size == unit_ ? 1 : 2) * kCapacity;
    return {{low, high}, size > 8 ? 2u : 1u, hash, tag};
  }

  const Fact* look_up(const Key& key) const {
    uint64_t entries = store_->index[key.hash % kBuckets].load(std::memory_order_acquire);
    for (; entries; entries >>= 32) {
      if ((entries & kTagMask) != key.tag) continue;
      const uint64_t* record = &store_->records[entries & (kCapacity - 1)];
      if (record[0] == key.bits[0] && (key.words == 1 || record[1] == key.bits[1]))
        return reinterpret_cast<const Fact*>(record + key.words);
    }
    return nullptr;
  }

  const Bits owner_;
  const size_t unit_;
  std::shared_ptr<Store> store_;
  const uint8_t* ahead_ = nullptr;
  Hashed recent_[kRecent] = {};
  size_t fetched_ = 0;
};

}  // namespace gpuasm
