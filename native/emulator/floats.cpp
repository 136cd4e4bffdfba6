// Floating-point primitives. Singles and doubles use the host's arithmetic, in the mode that `rounding` set.
// Narrower formats are widened, computed as doubles, and narrowed.
#include <cfenv>
#include <cmath>
#include <limits>

#include "emulator/lanewise.hpp"

namespace gpuasm::emulator {
namespace {

// As `values.Rounding` numbers them.
enum Rounding : u32 { kNearest, kZero, kDown, kUp, kAway };

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, u64, u32>;

// clang-format off
template <class T> T add(T a, T b) { return a + b; }
template <class T> T subtract(T a, T b) { return a - b; }
template <class T> T multiply(T a, T b) { return a * b; }
template <class T> T divide(T a, T b) { return a / b; }
template <class T> T fused(T a, T b, T c) { return std::fma(a, b, c); }
template <class T> T root(T a) { return std::sqrt(a); }
template <class T> bool equal(T a, T b) { return a == b; }
template <class T> bool less(T a, T b) { return a < b; }
template <class T> bool at_most(T a, T b) { return a <= b; }
template <class T> T nearest(T a) { return std::nearbyint(a); }
template <class T> T truncated(T a) { return std::trunc(a); }
template <class T> T below(T a) { return std::floor(a); }
template <class T> T above(T a) { return std::ceil(a); }
template <class To, class From> To convert(From a) { return To(a); }
// clang-format on

double power_of_two(double a) { return std::exp2(a); }
double logarithm(double a) { return std::log2(a); }
double sine(double a) { return std::sin(a); }
double cosine(double a) { return std::cos(a); }
double hyperbolic_tangent(double a) { return std::tanh(a); }
double scale(double a, i32 exponent) { return std::ldexp(a, exponent); }

// A number wins over a NaN, and -0 is less than +0.
template <class T>
T minimum(T a, T b) {
  T tied = same_bits<T>(same_bits<BitsOf<T>>(a) | same_bits<BitsOf<T>>(b));
  return a == b ? tied : (a < b) | (b != b) ? a : b;
}

template <class T>
T maximum(T a, T b) {
  return -minimum(-a, -b);
}

// a * b + c, where the product is exact. An inexact sum gets an odd last bit, so that it can be rounded
// again.
double fused_to_odd(double a, double b, double c) {
  double product = a * b, sum = product + c;
  double from_c = sum - product;
  double error = (product - (sum - from_c)) + (c - from_c);
  u64 bits = same_bits<u64>(sum);
  u64 is_too_large = (bits ^ same_bits<u64>(error)) >> 63;
  return std::fabs(error) > 0 ? same_bits<double>((bits - is_too_large) | 1) : sum;
}

// Truncates and saturates. A NaN gives 0.
template <class To>
To to_integer(double a) {
  constexpr To least = std::numeric_limits<To>::min(), most = std::numeric_limits<To>::max();
  bool fits = (a > double(least)) & (a < double(most));
  To inside = To(fits ? a : 0);
  return a >= double(most) ? most : a <= double(least) ? least : inside;
}

// A narrow format, packed into a word by `lowering.py`.
struct Format {
  u32 packed;

  u32 fraction_bits() const { return packed & 0xff; }
  u32 exponent_bits() const { return packed >> 8 & 0xff; }
  u32 rounding() const { return packed >> 16; }
  u32 sign_bit() const { return fraction_bits() + exponent_bits(); }
  i32 bias() const { return (1 << (exponent_bits() - 1)) - 1; }
};

// Codes above `largest` are NaNs, but for `infinity`.
float widen(u32 code, Format format, u32 largest, u32 infinity) {
  u32 magnitude = code & ((1u << format.sign_bit()) - 1);
  float unbiased = same_bits<float>(magnitude << (23 - format.fraction_bits()));
  float finite = unbiased * same_bits<float>(u32(254 - format.bias()) << 23);
  u32 special = magnitude == infinity ? 0x7f800000 : 0x7fc00000;
  u32 bits = magnitude > largest ? special : same_bits<u32>(finite);
  return same_bits<float>(bits | code >> format.sign_bit() << 31);
}

// `specials` has the code for what is too large in its low half, and that of a NaN in its high half.
u32 narrow(double a, Format format, u32 largest, u64 specials) {
  u32 upper = u32(same_bits<u64>(a) >> 32), sign = upper >> 31, mode = format.rounding();
  i32 least = 1 - format.bias(), exponent = i32(upper >> 20 & 0x7ff) - 1023;
  exponent = std::min(std::max(exponent, least), format.bias() + 2);
  double unit = same_bits<double>(u64(u32(1023 + i32(format.fraction_bits()) - exponent)) << 52);
  double steps = std::fabs(a) * unit;
  steps = steps < 0x1p24 ? steps : 0x1p24;

  i32 whole = i32(steps);
  double rest = steps - whole;
  u32 is_outward = mode == kUp - sign;
  u32 is_nearest = (mode == kNearest) | (mode == kAway);
  u32 tie_goes_up = (mode == kAway) | (whole & 1);
  u32 past_half = u32(rest > 0.5) | (u32(rest == 0.5) & tie_goes_up);
  u32 goes_up = (is_nearest & past_half) | (is_outward & u32((rest > 0) | ((whole == 0) & (a != 0))));
  u32 code = (u32(exponent - least) << format.fraction_bits()) + whole + goes_up;

  u32 overflows = is_nearest | is_outward | u32(std::fabs(a) == HUGE_VAL);
  code = code <= largest ? code : overflows ? u32(specials) : largest;
  return a != a ? u32(specials >> 32) : code | sign << format.sign_bit();
}

void set_rounding(const Op* op, Frame frame, Context& context) {
  constexpr int kModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  std::fesetround(kModes[op->parameter[0] & 3]);
  proceed(op, frame, context);
}

}  // namespace

std::vector<Primitive> float_primitives() {
  return {
      plain("rounding", set_rounding),
      lanewise<add<float>>("add.f32"),
      lanewise<add<double>>("add.f64"),
      lanewise<subtract<float>>("sub.f32"),
      lanewise<subtract<double>>("sub.f64"),
      lanewise<multiply<float>>("mul.f32"),
      lanewise<multiply<double>>("mul.f64"),
      lanewise<divide<float>>("div.f32"),
      lanewise<divide<double>>("div.f64"),
      lanewise<fused<float>>("fma.f32"),
      lanewise<fused<double>>("fma.f64"),
      lanewise<fused_to_odd>("fma_to_odd.f64"),
      lanewise<root<float>>("sqrt.f32"),
      lanewise<root<double>>("sqrt.f64"),
      lanewise<minimum<float>>("min.f32"),
      lanewise<minimum<double>>("min.f64"),
      lanewise<maximum<float>>("max.f32"),
      lanewise<maximum<double>>("max.f64"),
      lanewise<equal<float>>("eq.f32"),
      lanewise<equal<double>>("eq.f64"),
      lanewise<less<float>>("lt.f32"),
      lanewise<less<double>>("lt.f64"),
      lanewise<at_most<float>>("le.f32"),
      lanewise<at_most<double>>("le.f64"),
      lanewise<nearest<double>>("whole.nearest"),
      lanewise<truncated<double>>("whole.zero"),
      lanewise<below<double>>("whole.down"),
      lanewise<above<double>>("whole.up"),
      lane_by_lane<power_of_two>("exp2.f64"),
      lane_by_lane<logarithm>("log2.f64"),
      lane_by_lane<sine>("sin.f64"),
      lane_by_lane<cosine>("cos.f64"),
      lane_by_lane<hyperbolic_tangent>("tanh.f64"),
      lane_by_lane<scale>("scale.f64"),
      lanewise<convert<float, i32>>("f32.from.i32"),
      lanewise<convert<float, u32>>("f32.from.u32"),
      lanewise<convert<float, i64>>("f32.from.i64"),
      lanewise<convert<float, u64>>("f32.from.u64"),
      lanewise<convert<float, double>>("f32.from.f64"),
      lanewise<convert<double, i32>>("f64.from.i32"),
      lanewise<convert<double, u32>>("f64.from.u32"),
      lanewise<convert<double, i64>>("f64.from.i64"),
      lanewise<convert<double, u64>>("f64.from.u64"),
      lanewise<convert<double, float>>("f64.from.f32"),
      lanewise<to_integer<i32>>("i32.from.f64"),
      lanewise<to_integer<u32>>("u32.from.f64"),
      lane_by_lane<to_integer<i64>>("i64.from.f64"),
      lane_by_lane<to_integer<u64>>("u64.from.f64"),
      lanewise<widen>("widen"),
      lanewise<narrow>("narrow"),
  };
}

}  // namespace gpuasm::emulator
