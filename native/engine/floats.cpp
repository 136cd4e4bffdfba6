#include "engine/floats.hpp"

#include <cmath>

namespace gpuasm {
namespace {
constexpr int kDigits = 20;
constexpr double kScientificFrom = 1e9;
}  // namespace

double FloatFormat::value(uint64_t raw) const {
  int bias = low_mask(exponent - 1), biased = raw >> mantissa & low_mask(exponent);
  uint64_t significand = (raw & low_mask(mantissa)) | uint64_t(biased != 0) << mantissa;
  double magnitude = std::ldexp(double(significand), std::max(biased, 1) - bias - mantissa);
  return raw & sign() ? -magnitude : magnitude;
}

double FloatFormat::any_value(uint64_t raw) const {
  if ((raw & infinity()) != infinity()) return value(raw);
  return is_nan(raw) ? NAN : raw & sign() ? -INFINITY : INFINITY;
}

bool FloatFormat::round(double value, uint64_t& raw) const {
  raw = std::signbit(value) ? sign() : 0;
  if (value == 0) return true;
  if (!std::isfinite(value)) return false;
  int bias = low_mask(exponent - 1), power = std::max(std::ilogb(value), 1 - bias);
  // The significand's leading one, and a carry out of it, add to the exponent below.
  uint64_t significand = std::nearbyint(std::ldexp(std::fabs(value), mantissa - power));
  uint64_t magnitude = (uint64_t(power + bias - 1) << mantissa) + significand;
  raw |= magnitude;
  return magnitude && magnitude < infinity();
}

void FloatFormat::print(uint64_t raw, bool with_payload, Line& line) const {
  if ((raw & infinity()) == infinity()) {
    line.put(raw & sign() ? '-' : '+');
    line.put(!is_nan(raw) ? "INF" : raw & quiet_bit() ? "QNAN" : "SNAN");
    if (with_payload && is_nan(raw)) {
      line.put('(');
      line.put_integer(raw, false, true);
      line.put(')');
    }
    return line.put(' ');
  }
  if (raw == sign()) return line.put("-0.0 ");
  double number = value(raw);
  char text[48];
  auto style =
      std::fabs(number) >= kScientificFrom ? std::chars_format::scientific : std::chars_format::general;
  line.put(
      std::string_view(text, std::to_chars(text, text + sizeof text, number, style, kDigits).ptr - text));
}

}  // namespace gpuasm
