// The bits of recent instruction lines, by their text. Real code repeats most of its lines.
#pragma once

#include <cstring>
#include <functional>
#include <string_view>
#include <vector>

#include "engine/encoder.hpp"

namespace gpuasm::source {

class LineCache {
 public:
  struct alignas(64) Entry {
    uint32_t epoch;  // 0 in an empty entry
    uint8_t length, size, has_prefix;
    char code[kMaxBytes];
    char text[101];
  };

  // The entry for this text, which holds it if `holds` says so; or null.
  Entry* slot(std::string_view text) {
    if (entries_.empty() || text.size() > sizeof(Entry::text)) return nullptr;
    return &entries_[std::hash<std::string_view>()(text) & (entries_.size() - 1)];
  }

  static bool holds(const Entry* entry, std::string_view text, uint32_t epoch) {
    return entry && entry->epoch == epoch && std::string_view(entry->text, entry->length) == text;
  }

  // A small source would spend longer on clearing a large cache than it could save, so it grows with use.
  void store(Entry* entry, std::string_view text, uint32_t epoch, const Encoded& encoded) {
    if (entry) {
      entry->epoch = epoch, entry->length = text.size(), entry->size = encoded.size;
      entry->has_prefix = encoded.has_prefix;
      std::memcpy(entry->code, encoded.word.bytes(), kMaxBytes);
      text.copy(entry->text, text.size());
    }
    if (++stores_ > kFirstStores + entries_.size() / 2 && entries_.size() < kMaxEntries) grow();
  }

 private:
  static constexpr size_t kFirstStores = 64, kFirstEntries = 1 << 10, kMaxEntries = 1 << 16;

  void grow() {
    std::vector<Entry> old(entries_.empty() ? kFirstEntries : 8 * entries_.size());
    old.swap(entries_);
    for (const Entry& entry : old) {
      if (entry.epoch) *slot({entry.text, entry.length}) = entry;
    }
  }

  std::vector<Entry> entries_;
  size_t stores_ = 0;
};

}  // namespace gpuasm::source
