#include "engine/value.hpp"

#include <charconv>

#include "engine/nodes.hpp"

namespace gpuasm {

size_t read_number(std::string_view text, Value& value) {
  const char *at = text.data(), *end = at + text.size();
  bool negative = at < end && *at == '-';
  if (at < end && (negative || *at == '+')) ++at;
  if (at == end || !(is_digit(*at) || (*at == '.' && at + 1 < end && is_digit(at[1])))) return 0;

  const char* stop = at;
  while (stop < end && is_digit(*stop)) ++stop;
  value = {};
  bool has_fraction = stop < end && *stop == '.' &&
                      (stop + 1 == end || !is_word(stop[1]) || is_digit(stop[1]) || lower(stop[1]) == 'e');
  if (has_fraction || (stop < end && lower(*stop) == 'e')) {
    auto [after, error] = std::from_chars(at, end, value.real);
    if (error != std::errc() || (after < end && is_word(*after))) return 0;
    value.kind = Value::kReal;
    if (negative) value.real = -value.real;
    return after - text.data();
  }

  int base = 10;
  if (*at == '0' && at + 1 < end && is_word(at[1])) {
    base = lower(at[1]) == 'x' ? 16 : lower(at[1]) == 'b' ? 2 : 8;
    at += base == 8 ? 1 : 2;
  }
  uint64_t magnitude = 0;
  auto [after, error] = std::from_chars(at, end, magnitude, base);
  if (error != std::errc() || (after < end && is_word(*after))) return 0;
  value.integer = negative ? -magnitude : magnitude;
  return after - text.data();
}

}  // namespace gpuasm
