// The matrix product, with each of the ways in which hardware adds it up. See `matrices.Sum`.
#include <cfenv>

#include "emulator/lanewise.hpp"
#include "emulator/matrix.hpp"

namespace gpuasm::emulator {
namespace {

// This many neighbours in a row of the result are computed at once, so that the loops become vectors.
constexpr u32 kStrip = 8;

struct Product {
  u32 result, a, b, c;
  Element element;
  u32 batches, negates;
  u32 block, kept_bits, fraction, truncates, saturates, rounding;
};

// A row of A, and a strip of B with its index along K outermost.
struct Factors {
  u32 depth;
  const double *a, *a_units, *b, *b_units;
  double sign;
};

void add_integers(const Product& how, const Factors& from, double* sums) {
  for (u32 k = 0; k < from.depth; ++k)
    for (u32 j = 0; j < kStrip; ++j) sums[j] += from.a[k] * from.b[k * kStrip + j];
  for (u32 j = 0; j < kStrip; ++j)
    sums[j] = how.saturates ? std::clamp(sums[j], -0x1p31, 0x1p31 - 1) : double(i32(u32(i64(sums[j]))));
}

template <class T>
void add_fused(const Factors& from, double* sums) {
  for (u32 k = 0; k < from.depth; ++k)
    for (u32 j = 0; j < kStrip; ++j)
      sums[j] = std::fma(T(from.sign * from.a[k]), T(from.b[k * kStrip + j]), T(sums[j]));
}

// Every step is exact in doubles, but for the truncations and the rounding that are asked for.
void add_blocks(const Product& how, const Factors& from, double* sums) {
  const double least = power_of_two(1 - how.element.bias()), too_large = power_of_two(how.element.bias() + 1);
  const double kept = power_of_two(how.kept_bits),
               last_place = power_of_two(-i32(std::min<u32>(how.fraction, how.element.fraction)));
  for (u32 start = 0; start < from.depth; start += how.block) {
    u32 end = std::min(start + how.block, from.depth);
    double top[kStrip], scale[kStrip], total[kStrip];
#pragma GCC unroll 1
    for (u32 j = 0; j < kStrip; ++j) {
      double unit = std::min(std::max(leading_bit(sums[j]), least), too_large);
      top[j] = sums[j] == 0 ? 0x1p-900 : unit;
    }
    for (u32 k = start; k < end; ++k) {
#pragma GCC unroll 1
      for (u32 j = 0; j < kStrip; ++j)
        top[j] = std::max(top[j], from.a_units[k] * from.b_units[k * kStrip + j]);
    }
#pragma GCC unroll 1
    for (u32 j = 0; j < kStrip; ++j) {
      scale[j] = kept / top[j];
      total[j] = 0.0 + std::trunc(sums[j] * scale[j]);
    }
    for (u32 k = start; k < end; ++k) {
      double a = from.sign * from.a[k];
#pragma GCC unroll 1
      for (u32 j = 0; j < kStrip; ++j) total[j] += std::trunc(a * from.b[k * kStrip + j] * scale[j]);
    }
#pragma GCC unroll 1
    for (u32 j = 0; j < kStrip; ++j) {
      double exact = total[j] / scale[j];
      double step = std::min(std::max(leading_bit(exact), least), too_large) * last_place;
      double steps = exact / step;
      double rounded = (how.truncates ? std::trunc(steps) : std::nearbyint(steps)) * step;
      sums[j] = std::fabs(rounded) >= too_large ? rounded * INFINITY : rounded;
    }
  }
}

void add_up(const Product& how, const Factors& from, double* sums) {
  if (how.element.is_integer())
    add_integers(how, from, sums);
  else if (how.block)
    add_blocks(how, from, sums);
  else if (how.element.bits == 64)
    add_fused<double>(from, sums);
  else
    add_fused<float>(from, sums);
}

void multiply(const Call&, const Product& how) {
  Matrix& result = matrix(how.result);
  Matrix& strip = matrix(0);
  const Matrix &a = matrix(how.a), &b = matrix(how.b), &c = matrix(how.c);
  u32 rows = a.rows / how.batches, columns = b.rows / how.batches, depth = a.columns;
  result.resize(a.rows, columns);
  strip.resize(depth, kStrip);
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  if (how.rounding) std::fesetround(kModes[how.rounding & 3]);
  for (u32 batch = 0; batch < how.batches; ++batch) {
    for (u32 first = 0; first < columns; first += kStrip) {
      u32 count = std::min(kStrip, columns - first);
      for (u32 j = 0; j < kStrip; ++j) {
        size_t start = size_t(batch * columns + first + std::min(j, count - 1)) * depth;
        for (u32 k = 0; k < depth; ++k) {
          strip.values[k * kStrip + j] = b.values[start + k];
          strip.units[k * kStrip + j] = b.units[start + k];
        }
      }
      for (size_t row = batch * rows; row < (batch + 1) * rows; ++row) {
        double sums[kStrip] = {};
        std::copy_n(&c.values[row * columns + first], count, sums);
        Factors factors{depth,
                        &a.values[row * depth],
                        &a.units[row * depth],
                        strip.values.data(),
                        strip.units.data(),
                        how.negates ? -1.0 : 1.0};
        add_up(how, factors, sums);
        std::copy_n(sums, count, &result.values[row * columns + first]);
      }
    }
  }
  if (how.rounding) std::fesetround(FE_TONEAREST);
}

}  // namespace

std::vector<Primitive> product_primitives() { return {vectorised<Called<multiply>>("matrix_product")}; }

}  // namespace gpuasm::emulator
