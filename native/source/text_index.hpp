// Finds the number that was stored for a text. A large source has a hundred thousand names and distinct
// lines, and a map of nodes would spend most of its time waiting for memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace gpuasm::source {

// The empty statement keeps GCC from dropping a function that does nothing else.
inline void prefetch_memory(const void* address) {
  __builtin_prefetch(address);
  asm volatile("");
}

inline uint32_t hash_of(std::string_view text) {
  constexpr size_t kStep = 16;
  uint64_t state = text.size();
  auto take = [&](const char* bytes, size_t count) {
    uint64_t halves[2] = {};
    std::memcpy(halves, bytes, count);
    const auto product =
        __uint128_t(halves[0] ^ 0x9E3779B97F4A7C15) * (halves[1] ^ state ^ 0xD1B54A32D192ED03);
    state = uint64_t(product) ^ uint64_t(product >> 64);
  };
  if (text.size() >= kStep) {
    for (size_t at = 0; at + kStep < text.size(); at += kStep) take(text.data() + at, kStep);
    take(text.data() + text.size() - kStep, kStep);
  } else if (!text.empty()) {
    take(text.data(), text.size());
  }
  return state ^ state >> 32;
}

// An open-addressed table. Its owner keeps the texts, and tells whether a number's text is the one sought.
class TextIndex {
 public:
  // Null if there is none. The pointer lasts until the next `add`.
  template <class IsSought>
  const uint32_t* find(uint32_t hash, IsSought is_sought) const {
    if (slots_.empty()) return nullptr;
    for (size_t index = hash;; ++index) {
      const Slot& slot = slots_[index & (slots_.size() - 1)];
      if (!slot.hash) return nullptr;
      if (slot.hash == (hash | kUsed) && is_sought(slot.number)) return &slot.number;
    }
  }

  // For a text that has no number yet.
  void add(uint32_t hash, uint32_t number) {
    if (2 * ++count_ > slots_.size()) grow();
    insert({hash | kUsed, number});
  }

  // Changes a number that `find` has given.
  void replace(const uint32_t* found, uint32_t number) { *const_cast<uint32_t*>(found) = number; }

  void prefetch(uint32_t hash) const {
    if (!slots_.empty()) prefetch_memory(&slots_[hash & (slots_.size() - 1)]);
  }

 private:
  static constexpr uint32_t kUsed = 1u << 31;
  static constexpr size_t kFirstSlots = 64;

  struct Slot {
    uint32_t hash, number;  // the hash is 0 in an empty slot
  };

  void insert(Slot slot) {
    size_t index = slot.hash;
    while (slots_[index & (slots_.size() - 1)].hash) ++index;
    slots_[index & (slots_.size() - 1)] = slot;
  }

  void grow() {
    std::vector<Slot> old(std::max(kFirstSlots, 2 * slots_.size()));
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.hash) insert(slot);
    }
  }

  std::vector<Slot> slots_;
  size_t count_ = 0;
};

}  // namespace gpuasm::source
