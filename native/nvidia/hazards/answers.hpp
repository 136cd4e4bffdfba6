// Remembers small numbers that are dear to work out. Threads share it without a lock.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace gpuasm::sass {

template <int kSizeBits>
class Answers {
 public:
  // `ask` gives the answer for a new key. It may be asked again, when two threads race or the table is full.
  template <class Ask>
  uint16_t get(uint32_t key, Ask&& ask) {
    uint64_t tag = (uint64_t(key) << 1 | 1) << kAnswerBits;
    uint32_t start = key * 0x9E3779B1u >> (32 - kSizeBits);
    for (uint32_t probe = 0;; ++probe) {
      std::atomic<uint64_t>& slot = slots_[(start + probe) % slots_.size()];
      uint64_t entry = slot.load(std::memory_order_relaxed);
      if ((entry ^ tag) >> kAnswerBits == 0) return entry;
      if (entry && probe < kMaxProbes) continue;
      uint16_t answer = ask();
      slot.store(tag | answer, std::memory_order_relaxed);
      return answer;
    }
  }

 private:
  static constexpr int kAnswerBits = 16;
  static constexpr uint32_t kMaxProbes = 16;

  std::array<std::atomic<uint64_t>, size_t(1) << kSizeBits> slots_ = {};
};

}  // namespace gpuasm::sass
