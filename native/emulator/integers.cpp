// Integer and bit primitives. Each is defined for every input.
#include "emulator/lanewise.hpp"

namespace gpuasm::emulator {
namespace {

template <class T>
constexpr u32 kWidth = 8 * sizeof(T);

// clang-format off
template <class T> T add(T a, T b) { return a + b; }
template <class T> T subtract(T a, T b) { return a - b; }
template <class T> T multiply(T a, T b) { return a * b; }
template <class T> T divide(T a, T b) { return b ? a / b : ~T(0); }
template <class T> T minimum(T a, T b) { return a < b ? a : b; }
template <class T> T maximum(T a, T b) { return a < b ? b : a; }
template <class T> bool equal(T a, T b) { return a == b; }
template <class T> bool less(T a, T b) { return a < b; }
template <class T> bool at_most(T a, T b) { return a <= b; }
template <class T> T shift_left(T a, u32 n) { return n < kWidth<T> ? a << (n & (kWidth<T> - 1)) : 0; }
template <class T> T shift_right(T a, u32 n) { return n < kWidth<T> ? a >> (n & (kWidth<T> - 1)) : 0; }
template <class T> T shift_signed(T a, u32 n) { return a >> minimum(n, kWidth<T> - 1); }
// clang-format on

u32 same(u32 a) { return a; }
u32 both(u32 a, u32 b) { return a & b; }
u32 either(u32 a, u32 b) { return a | b; }
u32 differ(u32 a, u32 b) { return a ^ b; }
bool unequal(u32 a, u32 b) { return a != b; }
u32 choose(u32 condition, u32 a, u32 b) { return (condition & a) | (~condition & b); }
u32 multiply_add(u32 a, u32 b, u32 c) { return a * b + c; }
u32 count_ones(u32 a) { return __builtin_popcount(a); }
u32 leading_zeros(u32 a) { return a ? __builtin_clz(a) : 32; }

Halves add_wide(Halves a, Halves b) { return {a.low + b.low, a.high + b.high + (a.low + b.low < a.low)}; }
Halves subtract_wide(Halves a, Halves b) { return {a.low - b.low, a.high - b.high - (a.low < b.low)}; }
bool equal_wide(Halves a, Halves b) { return !((a.low ^ b.low) | (a.high ^ b.high)); }
bool unequal_wide(Halves a, Halves b) { return !equal_wide(a, b); }
bool less_wide(Halves a, Halves b) { return (a.high < b.high) | ((a.high == b.high) & (a.low < b.low)); }

// The product of two words, added to two more.
Halves multiply_add_wide(u32 a, u32 b, Halves c) { return add_wide({a * b, u32(u64(a) * b >> 32)}, c); }

// A count that has wrapped below zero is too large, and so gives nothing.
Halves shift_left_wide(Halves a, u32 n) {
  return {shift_left(a.low, n),
          shift_left(a.high, n) | shift_right(a.low, 32 - n) | shift_left(a.low, n - 32)};
}
Halves shift_right_wide(Halves a, u32 n) {
  return {shift_right(a.low, n) | shift_left(a.high, 32 - n) | shift_right(a.high, n - 32),
          shift_right(a.high, n)};
}

// These two stand in for products with a power of two. Their counts are less than 32.
u32 shift_add(u32 a, u32 n, u32 c) { return (a << n % 32) + c; }
Halves shift_add_wide(Halves a, u32 n, Halves c) {
  return add_wide({a.low << n % 32, a.high << n % 32 | a.low >> 1 >> ~n % 32}, c);
}

u32 reverse_bits(u32 a) {
  a = (a & 0x55555555) << 1 | (a >> 1 & 0x55555555);
  a = (a & 0x33333333) << 2 | (a >> 2 & 0x33333333);
  a = (a & 0x0f0f0f0f) << 4 | (a >> 4 & 0x0f0f0f0f);
  return __builtin_bswap32(a);
}

}  // namespace

std::vector<Primitive> integer_primitives() {
  return {
      lanewise<add<u32>>("add.u32"),
      lanewise<add_wide>("add.u64"),
      lanewise<subtract<u32>>("sub.u32"),
      lanewise<subtract_wide>("sub.u64"),
      lanewise<multiply<u32>>("mul.u32"),
      lanewise<multiply<u64>>("mul.u64"),
      lanewise<multiply_add>("mad.u32"),
      lanewise<multiply_add_wide>("mad_wide.u32"),
      lanewise<shift_add>("shift_add.u32"),
      lanewise<shift_add_wide>("shift_add.u64"),
      lane_by_lane<divide<u32>>("div.u32"),
      lane_by_lane<divide<u64>>("div.u64"),
      lanewise<minimum<u32>>("min.u32"),
      lanewise<minimum<i32>>("min.i32"),
      lanewise<maximum<u32>>("max.u32"),
      lanewise<maximum<i32>>("max.i32"),
      lanewise<equal<u32>>("eq.u32"),
      lanewise<equal_wide>("eq.u64"),
      lanewise<unequal_wide>("ne.u64"),
      lanewise<unequal>("ne.u32"),
      lanewise<less<u32>>("lt.u32"),
      lanewise<less<i32>>("lt.i32"),
      lanewise<less_wide>("lt.u64"),
      lanewise<less<i64>>("lt.i64"),
      lanewise<at_most<u32>>("le.u32"),
      lanewise<at_most<i32>>("le.i32"),
      lanewise<at_most<u64>>("le.u64"),
      lanewise<at_most<i64>>("le.i64"),
      lanewise<shift_left<u32>>("shl.u32"),
      lanewise<shift_left_wide>("shl.u64"),
      lanewise<shift_right<u32>>("shr.u32"),
      lanewise<shift_right_wide>("shr.u64"),
      lanewise<shift_signed<i32>>("shr.i32"),
      lanewise<shift_signed<i64>>("shr.i64"),
      lanewise<same>("copy"),
      lanewise<both>("and"),
      lanewise<either>("or"),
      lanewise<differ>("xor"),
      lanewise<choose>("select"),
      lanewise<count_ones>("count_ones.u32"),
      lanewise<leading_zeros>("leading_zeros.u32"),
      lanewise<reverse_bits>("reverse_bits.u32"),
  };
}

}  // namespace gpuasm::emulator
