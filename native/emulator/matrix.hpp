// Matrices, which live only within one instruction. See `matrices.py`.
#pragma once

#include <algorithm>
#include <cmath>

#include "emulator/call.hpp"

namespace gpuasm::emulator {

// Row after row. A double holds every element of every format exactly.
struct Matrix {
  u32 rows = 0, columns = 0;
  std::vector<double> values;
  // Two to the power of each element's exponent field, which is what hardware aligns by; or 0 for a zero.
  std::vector<double> units;

  void resize(u32 new_rows, u32 new_columns) {
    rows = new_rows;
    columns = new_columns;
    values.resize(size());
    units.resize(size());
  }
  void clear() {
    std::fill(values.begin(), values.end(), 0);
    std::fill(units.begin(), units.end(), 0);
  }
  size_t size() const { return size_t(rows) * columns; }
};

// The matrix with this number, of the instruction that this thread runs.
Matrix& matrix(u32 number);

// Keeps a table for as long as the process lives, and returns its number.
u32 add_layout(std::vector<u32> places);

inline double power_of_two(i32 exponent) { return same_bits<double>(u64(exponent + 1023) << 52); }
// The greatest power of two that is no greater than the magnitude of `value`.
inline double leading_bit(double value) {
  return same_bits<double>(same_bits<u64>(value) & u64(0x7ff) << 52);
}

// The format of an element, as `matrices.element` packs it.
struct Element {
  enum Kind : u8 { kUnsigned, kSigned, kIeee, kOnlyNan, kFinite, kNoMinusZero, kPower };

  u8 bits, fraction;
  Kind kind;
  u8 shift;  // from where it is said to be

  bool is_integer() const { return kind <= kSigned; }
  i32 bias() const { return (1 << (bits - fraction - 2)) - (kind != kNoMinusZero); }

  void decode(u64 code, double& value, double& unit) const {
    code = code >> shift & low_bits(bits);
    if (is_integer()) {
      value = double(i64(code) - i64(kind == kSigned ? code >> (bits - 1) << bits : 0));
    } else if (bits == 64) {
      value = same_bits<double>(code);
    } else if (kind == kPower) {
      unit = power_of_two(i32(code) - 127);
      value = code == 0xff ? NAN : unit;
    } else {
      decode_float(u32(code), value, unit);
    }
  }

  // `value` must be one of the format's, which is an integer's or one of IEEE 754.
  u64 encode(double value, u64 nan) const {
    if (is_integer()) return u64(i64(value)) & low_bits(bits);
    if (value != value) return nan;
    if (bits == 64) return same_bits<u64>(value);
    if (bits == 32) return same_bits<u32>(float(value));
    u64 sign = u64(std::signbit(value)) << (bits - 1);
    if (std::isinf(value)) return sign | (low_bits(bits - 1) & ~low_bits(fraction));
    i32 exponent = std::max(i32(same_bits<u64>(value) >> 52 & 0x7ff) - 1023, 1 - bias());
    u64 significand = u64(std::fabs(value) * power_of_two(fraction - exponent));
    return sign | ((u64(exponent + bias() - 1) << fraction) + significand);
  }

 private:
  void decode_float(u32 code, double& value, double& unit) const {
    u32 all = u32(low_bits(bits - 1)), magnitude = code & all, field = magnitude >> fraction;
    i32 exponent = i32(std::max(field, 1u)) - bias();
    u32 significand = (magnitude & u32(low_bits(fraction))) | u32(field != 0) << fraction;
    value = significand * power_of_two(exponent - fraction);
    if (kind == kIeee && field == all >> fraction) value = magnitude == field << fraction ? INFINITY : NAN;
    if (kind == kOnlyNan && magnitude == all) value = NAN;
    if (kind == kNoMinusZero && code == all + 1) value = NAN;
    value = same_bits<double>(same_bits<u64>(value) | u64(code >> (bits - 1)) << 63);
    unit = magnitude ? power_of_two(exponent) : 0;
  }
};

}  // namespace gpuasm::emulator
