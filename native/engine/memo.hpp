// Remembers something about recently seen instructions. Compiled code repeats itself, so most are known.
//
// Facts lie in the order in which they were learned, which is much the order in which they are asked for
// again. A small index leads to them, and answers most misses without a look at any fact.
#pragma once

#include <vector>

#include "engine/table.hpp"

namespace gpuasm {

template <class Fact>
class Memo {
 public:
  // The calling thread's memo, which lasts while it is asked for with the same engine and `purpose`.
  static Memo& of(const Engine& engine, int purpose = 0) {
    thread_local Memo memo;
    Bits owner{{engine.table->serial, uint64_t(purpose), engine.modes.limb[2]}};
    if (owner != memo.owner_) {
      memo.owner_ = owner, memo.unit_ = engine.syntax().unit, memo.refused_ = 0;
      memo.index_.clear(), memo.records_.clear();
    }
    return memo;
  }

  // What was kept for the instruction that starts `code`, or null.
  const Fact* find(const uint8_t* code, size_t available) {
    if (index_.empty() || available < kLongest) return nullptr;
    for (size_t size = unit_; size <= longest(); size += unit_) {
      if (Record* record = look_up(key_of(code, size))) return &record->fact;
    }
    return nullptr;
  }

  // Room for a fact that follows from the first `size` bytes of `code` alone, or null.
  Fact* keep(const uint8_t* code, size_t available, size_t size) {
    if (available < kLongest || size > longest() || (index_.empty() && ++refused_ < kWarmUp)) return nullptr;
    if (index_.empty() || records_.size() == kCapacity) {
      index_.assign(kCapacity, {});
      records_.clear(), records_.reserve(kCapacity);
    }
    Key key = key_of(code, size);
    if (Record* record = look_up(key)) return &record->fact;
    index_[key.hash % kCapacity] = {tag_of(key), uint16_t(records_.size())};
    return &records_.emplace_back(Record{key, {}}).fact;
  }

 private:
  static constexpr size_t kLongest = 16, kCapacity = 1 << 16;
  // A small input would spend longer clearing the index than it could save.
  static constexpr int kWarmUp = 512;

  struct Key {
    uint64_t low, high;
    uint32_t hash, size;
  };
  struct Record {
    Key key;
    Fact fact;
  };
  struct Entry {
    uint16_t tag = 0, record = 0;  // the tag is 0 in an empty one
  };

  size_t longest() const { return std::min(2 * unit_, kLongest); }

  static Key key_of(const uint8_t* code, size_t size) {
    uint64_t halves[2];
    std::memcpy(halves, code, sizeof halves);
    uint64_t low = halves[0] & low_mask(8 * size), high = size > 8 ? halves[1] & low_mask(8 * size - 64) : 0;
    return {low, high, uint32_t(Bits{{low, high, size}}.hash()), uint32_t(size)};
  }
  static uint16_t tag_of(const Key& key) { return key.hash / kCapacity | 1; }

  Record* look_up(const Key& key) {
    Entry entry = index_[key.hash % kCapacity];
    if (entry.tag != tag_of(key)) return nullptr;
    Record& record = records_[entry.record];
    bool is_same = record.key.low == key.low && record.key.high == key.high && record.key.size == key.size;
    return is_same ? &record : nullptr;
  }

  std::vector<Entry> index_;
  std::vector<Record> records_;
  Bits owner_;
  size_t unit_ = 0;
  int refused_ = 0;
};

}  // namespace gpuasm
