// Remembers something about recently seen instructions. Compiled code repeats itself, so most are known.
#pragma once

#include <memory>

#include "engine/table.hpp"

namespace gpuasm {

template <class Fact>
class Memo {
 public:
  // The calling thread's memo, which lasts while it is asked for with the same engine and `purpose`.
  static Memo& of(const Engine& engine, int purpose = 0) {
    thread_local Memo memo;
    Bits owner{{engine.table->serial, uint64_t(purpose), engine.modes.limb[2]}};
    if (owner != memo.owner_) memo.owner_ = owner, memo.unit_ = engine.syntax().unit, ++memo.epoch_;
    return memo;
  }

  // What was kept for the instruction that starts `code`, or null.
  const Fact* find(const uint8_t* code, size_t available) const {
    if (!slots_ || available < kLongest) return nullptr;
    for (size_t size = unit_; size <= std::min(2 * unit_, kLongest); size += unit_) {
      Key key = key_of(code, size);
      const Slot& slot = slots_[index(key)];
      if (slot.epoch == epoch_ && slot.size == size && slot.key.low == key.low && slot.key.high == key.high) {
        return &slot.fact;
      }
    }
    return nullptr;
  }

  // Room for a fact that follows from the first `size` bytes of `code` alone, or null.
  Fact* keep(const uint8_t* code, size_t available, size_t size) {
    if (available < kLongest || size > std::min(2 * unit_, kLongest)) return nullptr;
    if (!slots_) {
      if (++refused_ < kWarmUp) return nullptr;
      slots_ = std::make_unique<Slot[]>(size_t(1) << kIndexBits);
    }
    Key key = key_of(code, size);
    Slot& slot = slots_[index(key)];
    slot.key = key, slot.epoch = epoch_, slot.size = size;
    return &slot.fact;
  }

 private:
  static constexpr size_t kLongest = 16;
  static constexpr int kIndexBits = 15;
  // A small input would spend longer clearing the slots than it could save.
  static constexpr int kWarmUp = 4096;

  struct Key {
    uint64_t low, high;
  };
  struct Slot {
    Key key;
    uint64_t epoch : 56, size : 8;
    Fact fact;
  };

  static Key key_of(const uint8_t* code, size_t size) {
    Key key;
    std::memcpy(&key, code, sizeof key);
    return {key.low & low_mask(8 * size), size > 8 ? key.high & low_mask(8 * size - 64) : 0};
  }
  static size_t index(Key key) { return Bits{{key.low, key.high, 0}}.hash() >> (32 - kIndexBits); }

  std::unique_ptr<Slot[]> slots_;
  Bits owner_;
  uint64_t epoch_ = 0;
  size_t unit_ = 0;
  int refused_ = 0;
};

}  // namespace gpuasm
