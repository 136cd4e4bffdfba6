// The bits of recent instruction lines, by their text. Real code repeats most of its lines.
#pragma once

#include <cstddef>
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

  Hit find(std::string_view text, uint32_t epoch) {
    if (slots_.empty()) return {};
    // Whole runs of lines recur, so the line that followed the last one before is tried first.
    if (successor_ != kNoRecord && holds(successor_, text, epoch)) return enter(successor_);
    uint32_t hash = hash_of(text, epoch);
    for (size_t index = hash;; ++index) {
      const Slot& slot = slots_[index & (slots_.size() - 1)];
      if (!slot.hash) return {};
      if (slot.hash == hash && holds(slot.offset, text, epoch)) return enter(slot.offset);
    }
  }

  // For a line that `find` has just missed.
  void store(std::string_view text, uint32_t epoch, const Encoded& encoded) {
    if (++stores_ < kWarmUp || text.size() > UINT16_MAX) return;
    if (records_.size() > kMaxBytesKept) *this = LineCache();
    if (2 * ++count_ > slots_.size()) grow();
    const uint32_t offset = records_.size();
    insert({hash_of(text, epoch), offset});
    Header header{kNoRecord, epoch, static_cast<uint16_t>(text.size()), static_cast<uint8_t>(encoded.size),
                  encoded.has_prefix};
    records_.append(reinterpret_cast<const char*>(&header), sizeof header);
    records_.append(reinterpret_cast<const char*>(encoded.word.bytes()), encoded.size).append(text);
    enter(offset);
  }

 private:
  // A source of a few lines would spend longer on the table than it could save.
  static constexpr size_t kWarmUp = 16;
  static constexpr size_t kFirstSlots = 256, kMaxBytesKept = 24 << 20;

  static constexpr uint32_t kNoRecord = UINT32_MAX;

  struct Header {
    uint32_t successor;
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

  Header header_at(uint32_t offset) const {
    Header header;
    std::memcpy(&header, &records_[offset], sizeof header);
    return header;
  }

  bool holds(uint32_t offset, std::string_view text, uint32_t epoch) const {
    const Header header = header_at(offset);
    const char* kept = &records_[offset + sizeof header + header.size];
    return header.epoch == epoch && std::string_view(kept, header.length) == text;
  }

  // Makes a record the successor of the one before.
  Hit enter(uint32_t offset) {
    if (last_ != kNoRecord)
      std::memcpy(&records_[last_ + offsetof(Header, successor)], &offset, sizeof offset);
    const Header header = header_at(offset);
    last_ = offset, successor_ = header.successor;
    if (successor_ != kNoRecord) __builtin_prefetch(&records_[successor_]);
    return {{&records_[offset + sizeof header], header.size}, header.has_prefix};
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
  uint32_t last_ = kNoRecord, successor_ = kNoRecord;
};

}  // namespace gpuasm::source
