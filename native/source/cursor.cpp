// The tokens of a statement.
#include "source/cursor.hpp"

#include <charconv>

#include "source/search.hpp"

namespace gpuasm::source {

size_t wide_space_length(std::string_view text, size_t at) {
  text.remove_prefix(at);
  if (starts_with(text, "\xC2\xA0")) return 2;
  if (text.size() < 3 || !starts_with(text, "\xE2\x80")) return 0;
  // U+2000 to U+200B are spaces of set widths, and U+202F is the narrow no-break space.
  unsigned char last = text[2];
  return (last >= 0x80 && last <= 0x8B) || last == 0xAF ? 3 : 0;
}

bool equals_folded(std::string_view text, std::string_view word) {
  return std::equal(text.begin(), text.end(), word.begin(), word.end(),
                    [](char a, char b) { return lower(a) == b; });
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

size_t name_end(std::string_view text, size_t at) {
  auto ends_name = [](Block block) {
    const Block folded = block | 0x20;
    const Block is_alphanumeric = ((folded >= 'a') & (folded <= 'z')) | ((block >= '0') & (block <= '9'));
    return ~(is_alphanumeric | (block == '_') | (block == '.') | (block == '$'));
  };
  at = skip_blocks(text, at, ends_name);
  while (at < text.size() && is_name_char(text[at])) ++at;
  return at;
}

size_t string_end(std::string_view text, size_t at) {
  while ((at = find_any<'"', '\\', '\n'>(text, at + 1)) < text.size() && text[at] != '\n') {
    if (text[at] == '"') return at + 1;
    if (at + 1 < text.size() && text[at + 1] != '\n') ++at;
  }
  return std::string_view::npos;
}

bool Cursor::accept(std::string_view token) {
  skip_space();
  if (token.empty() || !starts_with(text.substr(at), token)) return false;
  if (is_name_char(token.back()) && is_name_char(ahead(token.size()))) return false;
  at += token.size();
  token_from(at - token.size());
  return true;
}

void Cursor::expect(std::string_view token) {
  if (!accept(token)) fail("expected '" + std::string(token) + "'");
}

void Cursor::finish() {
  if (!at_end())
    throw SourceError{place.part(at, text.size() - at), "unexpected text at the end of the statement"};
}

std::string_view Cursor::name(std::string& storage) {
  if (peek() == '"') return storage = string();
  if (!is_name_char(ahead()) || is_digit(ahead())) fail("expected a name");
  return bare_name();
}

std::string Cursor::word() {
  if (peek() == '"') return string();
  size_t start = at;
  while (at < text.size() && text[at] != ',' && !is_space(text[at])) ++at;
  if (at == start) fail("expected a word");
  return std::string(token_from(start));
}

std::string Cursor::string() {
  if (peek() != '"') fail("expected a string in double quotes");
  size_t start = at, end = string_end(text, at);
  if (end == std::string_view::npos) fail("this string has no closing quote");
  std::string contents;
  for (++at; at < end - 1;) {
    size_t plain = find_any<'\\'>(text.substr(0, end - 1), at);
    contents.append(text, at, plain - at);
    at = plain + 1;
    if (plain < end - 1) contents += escape();
  }
  at = end;
  token_from(start);
  return contents;
}

char Cursor::escape() {
  constexpr std::string_view kLetters = "bfnrt\"'\\", kMeanings = "\b\f\n\r\t\"'\\";
  size_t start = at - 1;
  if (size_t index = kLetters.find(ahead()); index != kLetters.npos) {
    ++at;
    return kMeanings[index];
  }
  bool is_hex = lower(ahead()) == 'x';
  int base = is_hex ? 16 : 8, value = 0, digits = 0;
  for (at += is_hex; digit_value(ahead()) < base && (is_hex || digits < 3); ++at, ++digits) {
    value = std::min(value * base + digit_value(ahead()), 256);
  }
  if (!digits) throw SourceError{place.part(start, 2), "unknown escape sequence"};
  if (value > 255) throw SourceError{place.part(start, at - start), "this escape does not fit in a byte"};
  return static_cast<char>(value);
}

std::string_view Cursor::rest() {
  skip_space();
  size_t start = at;
  at = text.size();
  return token_from(start);
}

std::optional<int64_t> Cursor::numeral() {
  std::string_view digits = bare_name();
  const bool is_hex = starts_with(digits, "0x");
  if (is_hex) digits.remove_prefix(2);
  if (!is_hex && digits.size() > 1 && digits[0] == '0') return std::nullopt;
  int64_t value;
  auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, is_hex ? 16 : 10);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

Place Cursor::next() {
  skip_space();
  size_t length = 0;
  while (is_name_char(ahead(length))) ++length;
  return place.part(at, std::max<size_t>(length, 1));
}

}  // namespace gpuasm::source
