// Small questions about an instruction's line and its code, for the files that implement `Instructions`.
#pragma once

#include <charconv>

#include "source/instructions.hpp"

namespace gpuasm::source {

inline int64_t address_in(const Section& section, size_t offset) {
  return wrapping_add(section.address.value_or(0), offset);
}

inline std::string_view code_of(const Encoded& encoded) {
  return {reinterpret_cast<const char*>(encoded.word.bytes()), static_cast<size_t>(encoded.size)};
}

// Whether `at` follows `v[`, `offset:` or the like.
inline bool must_be_number(std::string_view line, size_t at) {
  std::string_view before = trim(line.substr(0, at));
  return before.size() > 1 &&
         (before.back() == ':' || (before.back() == '[' && is_letter(before[before.size() - 2])));
}

// Whether `mark` is the last thing before `at`, spaces aside.
inline bool follows(std::string_view line, size_t at, std::string_view mark) {
  std::string_view before = trim(line.substr(0, at));
  return !mark.empty() && before.size() >= mark.size() && before.substr(before.size() - mark.size()) == mark;
}

// Whether one name, and at most the terminator, is all that stands from `at` on.
inline bool is_last_word(std::string_view line, size_t at) {
  Cursor cursor{line.substr(at), {}};
  if (cursor.bare_name().empty()) return false;
  cursor.accept(';');
  return cursor.at_end();
}

inline std::string spelled_number(int64_t value) {
  constexpr int64_t kLargestDecimal = 1 << 20;
  if (value <= kLargestDecimal) return std::to_string(value);
  char digits[16];
  return "0x" + std::string(digits, std::to_chars(digits, std::end(digits), value, 16).ptr);
}

}  // namespace gpuasm::source
