// The bits of recent instruction lines, by their text. Real code repeats most of its lines.
#pragma once

#include <cstring>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/encoder.hpp"

namespace gpuasm::source {

// An open-addressed table over records that lie end to end: a `Header`, the code, then the text.
// What a line means can change, so each is remembered for one `epoch`.
class LineCache {
 public:
  struct Hit {
    std::string_view code;  // empty for a miss
    bool has_prefix = false;
  };

  Hit find(std::string_view text, uint32_t epoch) const {
    if (slots_.empty()) return {};
    uint32_t hash = hash_of(text, epoch);
    for (size_t index = hash;; ++index) {
      const Slot& slot = slots_[index & (slots_.size() - 1)];
      if (!slot.hash) return {};
      if (slot.hash != hash) continue;
      Header header;
      std::memcpy(&header, &records_[slot.offset], sizeof header);
      const char* code = &records_[slot.offset + sizeof header];
      if (header.epoch == epoch && std::string_view(code + header.size, header.length) == text) {
        return {{code, header.size}, header.has_prefix};
      }
    }
  }

  // For a line that `find` has just missed.
  void store(std::string_view text, uint32_t epoch, const Encoded& encoded) {
    if (++stores_ < kWarmUp || text.size() > UINT16_MAX) return;
    if (records_.size() > kMaxBytesKept) records_.clear(), slots_.clear(), count_ = 0;
    if (2 * ++count_ > slots_.size()) grow();
    insert({hash_of(text, epoch), static_cast<uint32_t>(records_.size())});
    Header header{epoch, static_cast<uint16_t>(text.size()), static_cast<uint8_t>(encoded.size),
                  encoded.has_prefix};
    records_.append(reinterpret_cast<const char*>(&header), sizeof header);
    records_.append(reinterpret_cast<const char*>(encoded.word.bytes()), encoded.size).append(text);
  }

 private:
  // A source of a few lines would spend longer on the table than it could save.
  static constexpr size_t kWarmUp = 16;
  static constexpr size_t kFirstSlots = 256, kMaxBytesKept = 24 << 20;

  struct Header {
    uint32_t epoch;
    uint16_t length;
    uint8_t size;
    bool has_prefix;
  };
  struct Slot {
    uint32_t hash, offset;  // the hash is 0 in an empty slot
  };

  static uint32_t hash_of(std::string_view text, uint32_t epoch) {
    return (std::hash<std::string_view>()(text) + epoch * 0x9E3779B1u) | 1u << 31;
  }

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
  std::string records_;
  size_t count_ = 0, stores_ = 0;
};

}  // namespace gpuasm::source
