// Reads the JSON of table files in place: arrays, integers and strings, with no white space but newlines.
#pragma once

#include <algorithm>
#include <charconv>
#include <stdexcept>
#include <string>
#include <string_view>

namespace gpuasm {

class JsonCursor {
 public:
  explicit JsonCursor(std::string& text) : begin_(text.data()), at_(begin_), end_(begin_ + text.size()) {}

  [[noreturn]] void fail(const std::string& why) const {
    throw std::invalid_argument("line " + std::to_string(1 + std::count(begin_, at_, '\n')) + ": " + why);
  }

  // The first character of the next value, or the `]` that ends the array; 0 at the end of the text.
  char peek() {
    while (at_ < end_ && (*at_ == ',' || *at_ == '\n' || *at_ == '\r')) ++at_;
    return at_ < end_ ? *at_ : 0;
  }

  bool more() { return peek() != ']'; }
  void open() { take('['); }
  void close() { take(']'); }

  template <class T>
  T integer() {
    peek();
    T value{};
    auto [stop, error] = std::from_chars(at_, end_, value);
    if (error != std::errc()) fail("expected an integer");
    at_ += stop - at_;
    return value;
  }

  int bounded(int low, int high) {
    int value = integer<int>();
    if (value < low || value > high) fail(std::to_string(value) + " is out of range");
    return value;
  }

  // A table's strings are printable ASCII. Escapes are undone in the text itself, so they need no copy.
  std::string_view string() {
    take('"');
    char* start = at_;
    char* out = std::find_if(at_, end_, [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; });
    at_ = out;
    for (; at_ < end_ && *at_ >= ' ' && *at_ <= '~' && *at_ != '"'; *out++ = *at_++) {
      if (*at_ == '\\' && (++at_ == end_ || (*at_ != '"' && *at_ != '\\'))) fail("unknown escape");
    }
    if (at_ == end_ || *at_ != '"') fail("expected a string of printable ASCII");
    ++at_;
    return {start, size_t(out - start)};
  }

 private:
  [[noreturn, gnu::noinline]] void fail_expecting(char c) const { fail(std::string("expected ") + c); }

  void take(char c) {
    if (peek() != c) fail_expecting(c);
    ++at_;
  }

  char *begin_, *at_, *end_;
};

}  // namespace gpuasm
