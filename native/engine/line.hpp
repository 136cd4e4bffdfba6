// The text of one instruction, built in a fixed buffer.
#pragma once

#include <charconv>
#include <cstring>
#include <string_view>

namespace gpuasm {

// Text past the capacity is dropped and noted: only a damaged table prints so much.
class Line {
 public:
  size_t size() const { return size_; }
  bool overflowed() const { return overflowed_; }
  void clear() { size_ = 0, overflowed_ = false; }
  void cut(size_t size) { size_ = size; }

  std::string_view between(size_t start, size_t end) const { return {data_ + start, end - start}; }
  std::string_view trimmed() const { return {data_, size_ - (size_ && data_[size_ - 1] == ' ')}; }

  void put(char c) { put(std::string_view(&c, 1)); }

  // Drops a space at the start of the line, or after another.
  void put(std::string_view text) {
    if (text.empty()) return;
    if (text[0] == ' ' && (!size_ || data_[size_ - 1] == ' ')) text.remove_prefix(1);
    if (text.size() > kCapacity - size_) {
      overflowed_ = true;
      return;
    }
    for (char c : text) data_[size_++] = c;
  }

  void put_number(uint64_t value, int base) {
    auto [end, error] = std::to_chars(data_ + size_, data_ + kCapacity, value, base);
    overflowed_ |= error != std::errc();
    if (!overflowed_) size_ = end - data_;
  }

  void put_integer(int64_t value, bool is_signed, bool hex) {
    uint64_t magnitude = value;
    if (is_signed && value < 0) {
      put('-');
      magnitude = -magnitude;
    }
    if (hex) put("0x");
    put_number(magnitude, hex ? 16 : 10);
  }

 private:
  static constexpr size_t kCapacity = 1024;
  char data_[kCapacity];
  size_t size_ = 0;
  bool overflowed_ = false;
};

}  // namespace gpuasm
