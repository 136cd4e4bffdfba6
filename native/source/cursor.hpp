// A position in one statement, and the tokens that are read from it.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "engine/nodes.hpp"
#include "source/problems.hpp"

namespace gpuasm::source {

constexpr bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }
constexpr bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr int digit_value(char c) {
  return is_digit(c) ? c - '0' : is_letter(c) ? (c | 0x20) - 'a' + 10 : 99;
}

constexpr auto kNameChars = [] {
  std::array<bool, 256> table{};
  for (int c = 0; c < 128; ++c) table[c] = is_letter(c) || is_digit(c) || c == '_' || c == '.' || c == '$';
  return table;
}();
constexpr bool is_name_char(char c) { return kNameChars[static_cast<unsigned char>(c)]; }

inline bool starts_with(std::string_view text, std::string_view start) {
  return text.substr(0, start.size()) == start;
}

// The length of the space of a web page at `at`, such as a no-break space; or 0.
size_t wide_space_length(std::string_view text, size_t at);

// The length of any white space character at `at`, or 0.
inline size_t space_length(std::string_view text, size_t at) {
  if (at >= text.size()) return 0;
  if (is_space(text[at])) return 1;
  return text[at] & 0x80 ? wide_space_length(text, at) : 0;
}

// Whether `text` is the lower-case `word` in any letter case.
bool equals_folded(std::string_view text, std::string_view word);
std::string_view trim(std::string_view text);

// Where the characters of names that start at `at` end.
size_t name_end(std::string_view text, size_t at);

// How far the string that opens at `text[at]` reaches: past its closing quote, or else `npos`.
size_t string_end(std::string_view text, size_t at);

// The methods that read a token skip white space first. Those that return no `bool` throw SourceError.
struct Cursor {
  std::string_view text;
  Place place;  // of `text`
  size_t at = 0;
  size_t last_start = 0, last_end = 0;

  char ahead(size_t count = 0) const { return at + count < text.size() ? text[at + count] : '\0'; }
  void skip_space() {
    while (at < text.size() && is_space(text[at])) ++at;
  }
  char peek() {
    skip_space();
    return ahead();
  }
  bool at_end() {
    skip_space();
    return at >= text.size();
  }

  // Makes the text from `start` to here the last token.
  std::string_view token_from(size_t start) {
    last_start = start;
    last_end = at;
    return text.substr(start, at - start);
  }

  // A run of the characters of names, which may be empty or a number.
  std::string_view bare_name() {
    skip_space();
    const size_t start = at;
    at = name_end(text, at);
    return token_from(start);
  }

  bool accept(char token) {
    if (peek() != token) return false;
    ++at;
    return true;
  }
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void finish();

  // A symbol's name, bare or quoted. A quoted one lives in `storage`.
  std::string_view name(std::string& storage);
  std::string word();
  std::string string();
  std::string_view rest();

  // A decimal or hexadecimal number below 2**63, if one is next.
  std::optional<int64_t> numeral();

  // The character after a backslash, which has been read.
  char escape();

  Place whole() const { return place.part(0, text.size()); }
  Place last() const { return place.part(last_start, last_end - last_start); }
  Place next();
  [[noreturn]] void fail(std::string message) { throw SourceError{next(), std::move(message)}; }
  [[noreturn]] void fail_last(std::string message) const { throw SourceError{last(), std::move(message)}; }
};

}  // namespace gpuasm::source
