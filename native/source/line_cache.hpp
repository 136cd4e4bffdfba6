// The bits of recent instruction lines, by their text. Real code repeats most of its lines.
#pragma once

#include <string>
#include <string_view>

#include "engine/encoder.hpp"
#include "source/cursor.hpp"
#include "source/search.hpp"
#include "source/text_index.hpp"

namespace gpuasm::source {

// Its records lie end to end: a `Header`, the code, then the text.
// What a line means can change, so each is remembered for one `epoch`.
class LineCache {
 public:
  struct Hit {
    std::string_view code;  // empty for a miss
    bool has_prefix = false;
  };

  struct Key {
    Key() = default;
    Key(std::string_view given) : text(given), hash(hash_of(given)) {}
    std::string_view text;
    uint32_t hash = 0;
  };

  bool empty() const { return records_.empty(); }

  Hit find(const Key& key, uint32_t epoch) const {
    Hit hit;
    auto is_sought = [&](uint32_t offset) {
      Header header;
      std::memcpy(&header, &records_[offset], sizeof header);
      const char* code = &records_[offset + sizeof header];
      hit = {{code, header.size}, header.has_prefix};
      return header.epoch == epoch && std::string_view(code + header.size, header.length) == key.text;
    };
    return index_.find(hash_in(key, epoch), is_sought) ? hit : Hit{};
  }

  // For a line that `find` has just missed.
  void store(const Key& key, uint32_t epoch, const Encoded& encoded) {
    if (++stores_ < kWarmUp || key.text.size() > UINT16_MAX) return;
    if (records_.size() > kMaxBytesKept) *this = LineCache();
    if (stores_ == kManyLines) records_.reserve(kMaxBytesKept);
    index_.add(hash_in(key, epoch), records_.size());
    Header header{epoch, uint16_t(key.text.size()), uint8_t(encoded.size), encoded.has_prefix};
    records_.append(reinterpret_cast<const char*>(&header), sizeof header);
    records_.append(reinterpret_cast<const char*>(encoded.word.bytes()), encoded.size).append(key.text);
  }

  // The two steps of a `find` that wait for memory. The second takes as long unless the first is done.
  void prefetch_slot(const Key& key, uint32_t epoch) const { index_.prefetch(hash_in(key, epoch)); }
  void prefetch_record(const Key& key, uint32_t epoch) const {
    const uint32_t* offset = index_.find(hash_in(key, epoch), [](uint32_t) { return true; });
    if (!offset) return;
    prefetch_memory(&records_[*offset]);
    prefetch_memory(&records_[std::min(*offset + sizeof(Header) + key.text.size(), records_.size())]);
  }

 private:
  // A source of a few lines would spend longer on the table than it could save.
  static constexpr size_t kWarmUp = 16;
  // From here on, all room is set aside at once. Its pages are touched only as they fill.
  static constexpr size_t kManyLines = 8192, kMaxBytesKept = 24 << 20;

  struct Header {
    uint32_t epoch;
    uint16_t length;
    uint8_t size;
    bool has_prefix;
  };

  static uint32_t hash_in(const Key& key, uint32_t epoch) { return key.hash + epoch * 0x9E3779B1u; }

  TextIndex index_;
  std::string records_;
  size_t stores_ = 0;
};

// The next few lines of a file. Their records are fetched while the lines before them are read.
class LinePreview {
 public:
  // The first line of `unread` that is not blank, without its indentation.
  const LineCache::Key& first_line(std::string_view unread, const LineCache& cache, uint32_t epoch) {
    while (first_ < end_ && !holds(unread, line(first_).text)) ++first_;
    if (first_ == end_) rest_ = unread;
    for (; end_ < first_ + kLines; ++end_) {
      line(end_) = take_line();
      cache.prefetch_slot(line(end_), epoch);
      cache.prefetch_record(line(end_ + kLines / 2), epoch);
    }
    return line(first_);
  }

 private:
  static constexpr size_t kLines = 16;

  LineCache::Key& line(size_t number) { return lines_[number % kLines]; }

  std::string_view take_line() {
    constexpr size_t kBytesAhead = 1024;
    prefetch_memory(rest_.data() + std::min(kBytesAhead, rest_.size()));
    size_t start = 0;
    while (start < rest_.size() && is_space(rest_[start])) ++start;
    const size_t end = find_any<'\n', '\r'>(rest_, start);
    const std::string_view text = rest_.substr(start, end - start);
    rest_.remove_prefix(end);
    return text;
  }

  LineCache::Key lines_[kLines];
  size_t first_ = 0, end_ = 0;  // count all lines that have been previewed
  std::string_view rest_;       // what follows the last of them
};

}  // namespace gpuasm::source
