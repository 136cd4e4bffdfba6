#include "engine/constants.hpp"

#include "engine/floats.hpp"

namespace gpuasm {

int constant_type(std::string_view name) { return name == "f32" ? 0 : -1; }

bool inline_pattern(int, const Value& value, uint64_t& pattern) {
  if (value.kind == Value::kReal) return FloatFormat{8, 23}.round(value.real, pattern);
  pattern = uint32_t(value.integer);
  return value.integer >= INT32_MIN && value.integer <= UINT32_MAX;
}

LiteralBits literal_bits(int type, int, const Value& value) {
  LiteralBits bits;
  if (!inline_pattern(type, value, bits.raw)) bits.error = "this value does not fit 32 bits";
  return bits;
}

bool print_literal(int, int, uint64_t raw, bool, std::string& out) {
  Line line;
  line.put_integer(raw, false, true);
  out += line.trimmed();
  return true;
}

}  // namespace gpuasm
