// Binary floats of any width up to a double's.
#pragma once

#include <cstdint>

#include "engine/bits.hpp"
#include "engine/line.hpp"

namespace gpuasm {

struct FloatFormat {
  int exponent, mantissa;

  uint64_t sign() const { return 1ull << (exponent + mantissa); }
  uint64_t infinity() const { return low_mask(exponent) << mantissa; }
  uint64_t quiet_bit() const { return 1ull << (mantissa - 1); }
  bool is_nan(uint64_t raw) const { return (raw & ~sign()) > infinity(); }

  // Of a finite `raw`.
  double value(uint64_t raw) const;
  // Of any `raw`. A NaN loses its payload.
  double any_value(uint64_t raw) const;

  // Rounds to nearest, ties to even. False if `value` becomes infinite, or zero without being so.
  bool round(double value, uint64_t& raw) const;

  void print(uint64_t raw, bool with_payload, Line& line) const;
};

}  // namespace gpuasm
