// AMD's operand types. A type's name is a base, then any of these:
//
//   .abs .neg     are worked into the value
//   .lit .lit64   the literal that is written `lit(...)` or `lit64(...)`; the bare type prints all others
//   .short        the 32-bit literal of an operand that also takes 64 bits
//   .only         the operand has no inline constants
//   .real         an inline float must be written as a real, and not as its bits
#include "engine/constants.hpp"

#include <cstring>
#include <iterator>

#include "engine/floats.hpp"

namespace gpuasm {
namespace {

enum Base { kB16, kF16, kBf16, kV2f16, kV2bf16, kSplat, kF32, kI64, kF64, kK16, kK32, kK64, kImm32 };
constexpr std::string_view kBaseNames[] = {"b16", "f16", "bf16", "v2f16", "v2bf16", "splat", "f32",
                                           "i64", "f64", "k16",  "k32",   "k64",    "imm32"};

constexpr int kBaseMask = 15;
enum Flag { kAbs = 16, kNeg = 32, kLit = 64, kLit64 = 128, kShort = 256, kOnly = 512, kAsReal = 1024 };
constexpr std::string_view kFlagNames[] = {"abs", "neg", "lit", "lit64", "short", "only", "real"};

constexpr FloatFormat kHalf{5, 10}, kBrain{8, 7}, kSingle{8, 23};

struct InlineFloat {
  const char* text;
  uint64_t half, single, wide;
};

constexpr InlineFloat kInlineFloats[] = {
    {"0.5", 0x3800, 0x3f000000, 0x3fe0000000000000},        {"-0.5", 0xb800, 0xbf000000, 0xbfe0000000000000},
    {"1.0", 0x3c00, 0x3f800000, 0x3ff0000000000000},        {"-1.0", 0xbc00, 0xbf800000, 0xbff0000000000000},
    {"2.0", 0x4000, 0x40000000, 0x4000000000000000},        {"-2.0", 0xc000, 0xc0000000, 0xc000000000000000},
    {"4.0", 0x4400, 0x40800000, 0x4010000000000000},        {"-4.0", 0xc400, 0xc0800000, 0xc010000000000000},
    {"0.15915494", 0x3118, 0x3e22f983, 0x3fc45f306dc9c882},
};
// 1/(2*pi) as it prints. Its bfloat16 constant is cut off, not rounded.
constexpr double kReciprocal = 0.15915494;
constexpr uint64_t kBrainReciprocal = 0x3e22;

Base base_of(int type) { return Base(type & kBaseMask); }
bool is_wide(Base base) { return base == kI64 || base == kF64 || base == kK64; }
bool is_narrow(Base base) { return base == kB16 || base == kF16 || base == kBf16 || base == kK16; }
bool is_inline_integer(int64_t value) { return value >= -16 && value <= 64; }

// Whether `value` fits `width` bits, signed or unsigned.
bool fits(int64_t value, int width) { return value >= -(1ll << (width - 1)) && value < 1ll << width; }

uint64_t with_signs(int type, uint64_t pattern, uint64_t sign) {
  if (type & kAbs) pattern &= ~sign;
  return type & kNeg ? pattern ^ sign : pattern;
}

// The inline float that these bits are in an operand of type `base`, or null.
const InlineFloat* inline_float(Base base, uint64_t bits) {
  for (const InlineFloat& each : kInlineFloats) {
    uint64_t pattern = is_wide(base)                      ? each.wide
                       : base == kF16 || base == kV2f16   ? each.half
                       : base == kBf16 || base == kV2bf16 ? each.single >> 16
                       : base == kSplat                   ? each.half * 0x10001
                                                          : each.single;
    if (pattern == bits) return &each;
  }
  return nullptr;
}

// Whether a 32-bit literal holds a value that also has an inline constant.
bool could_be_inline(Base base, uint32_t raw) {
  if (base == kF64) return false;
  if (base == kI64) return is_inline_integer(raw);
  if (base == kF16 || base == kBf16)
    return is_inline_integer(int16_t(raw)) || inline_float(base, uint16_t(raw));
  return is_inline_integer(int32_t(raw)) || inline_float(base, raw);
}

// The bits of a number in an operand of at most 32 bits. Returns what is wrong with it, or null.
const char* narrow_pattern(int type, const Value& value, uint64_t& pattern) {
  Base base = base_of(type);
  if (value.kind != Value::kReal) {
    bool narrow = is_narrow(base) && value.kind == Value::kInteger;
    pattern = value.integer & low_mask(narrow && base != kB16 && base != kK16 ? 16 : 32);
    pattern = with_signs(type, pattern, narrow ? 0x8000 : 0x80000000);
    if (fits(value.integer, narrow ? 16 : 32)) return nullptr;
    return narrow ? "this value does not fit a 16-bit operand" : "this value does not fit a 32-bit operand";
  }
  if (base == kImm32) return "this operand takes an integer";
  bool brain = base == kBf16 || base == kV2bf16, half = base != kF32 && base != kK32 && base != kV2bf16;
  // A float in a 16-bit integer operand has the range of a half and the bits of a single.
  FloatFormat format = brain ? kBrain : half && base != kB16 ? kHalf : kSingle;
  if ((half && !kHalf.round(value.real, pattern)) || !format.round(value.real, pattern)) {
    return "this number is out of the range of the operand's float";
  }
  if (brain && value.real == kReciprocal) pattern = kBrainReciprocal;
  pattern = with_signs(type, pattern, format.sign());
  return nullptr;
}

// The bits of a number in a 64-bit operand. An integer of 32 bits is the upper half of a double.
uint64_t wide_pattern(int type, const Value& value) {
  uint64_t pattern = value.integer;
  if (value.kind == Value::kReal) {
    std::memcpy(&pattern, &value.real, sizeof pattern);
  } else if (base_of(type) != kI64 && !(type & kLit64) && value.kind == Value::kInteger &&
             fits(value.integer, 32)) {
    pattern <<= 32;
  }
  return with_signs(type, pattern, 1ull << 63);
}

// An integer is half of a double in a literal and all of it in an inline constant, so its sign has no one
// place.
bool has_unclear_sign(int type, const Value& value) {
  return base_of(type) == kF64 && type & (kAbs | kNeg) && value.kind != Value::kReal;
}

LiteralBits wide_literal(int type, int width, const Value& value) {
  Base base = base_of(type);
  if (has_unclear_sign(type, value)) return {0, "neg and abs of a 64-bit float take a real, not an integer"};
  bool real = value.kind == Value::kReal;
  if (real && base == kI64) return {0, "a 64-bit integer operand takes no float but an inline constant"};
  uint64_t pattern = wide_pattern(type, value);
  bool upper_half = base != kI64 && value.kind != Value::kSymbolic;
  if (width == 64 && (!(type & kLit) || base == kK64)) return {pattern};

  uint64_t raw = upper_half ? pattern >> 32 : uint32_t(pattern);
  if (type & kShort) {
    bool exact = upper_half ? !uint32_t(pattern) : value.kind == Value::kInteger && pattern <= INT32_MAX;
    return {raw, exact ? nullptr : "this value needs a 64-bit literal"};
  }
  if (!real && !fits(value.integer, 32)) return {0, "this value does not fit a 32-bit literal"};
  return {raw, nullptr, real && uint32_t(pattern) ? "only the upper half of this double is kept" : nullptr};
}

LiteralSpelling decimal(int64_t value) { return {nullptr, value, false}; }
LiteralSpelling hex(uint64_t value) { return {nullptr, int64_t(value), true}; }

// A 64-bit value as LLVM spells it: as an inline constant if it is one, and a short double by its upper half.
LiteralSpelling spell_wide(Base base, uint64_t bits) {
  if (base != kK64 && is_inline_integer(bits)) return decimal(bits);
  if (const InlineFloat* named = base == kK64 ? nullptr : inline_float(base, bits)) {
    return {named == std::end(kInlineFloats) - 1 ? "0.15915494309189532" : named->text};
  }
  return hex(base != kI64 && !uint32_t(bits) ? bits >> 32 : bits);
}

// The low bits of a literal as LLVM spells them in an operand of at most 32 bits.
LiteralSpelling spell_narrow(int type, uint32_t raw) {
  Base base = base_of(type);
  bool is_half = base == kF16 || base == kBf16;
  int64_t integer = is_half ? int16_t(raw) : int32_t(raw);
  if (is_inline_integer(integer)) return decimal(integer);
  const InlineFloat* named = type & kOnly ? nullptr : inline_float(base, is_half ? uint16_t(raw) : raw);
  return named ? LiteralSpelling{named->text} : hex(is_narrow(base) ? uint16_t(raw) : raw);
}

std::optional<LiteralSpelling> spell_long_literal(int type, uint64_t raw, bool is_explicit) {
  Base base = base_of(type);
  bool is_ambiguous =
      base != kK64 && (is_inline_integer(raw) || inline_float(base, raw) || (base == kF64 && !uint32_t(raw)));
  bool marked = !(raw >> 32) || (is_explicit && is_ambiguous);
  if (marked != bool(type & kLit64)) return std::nullopt;
  if (marked) return hex(raw);
  return is_wide(base) ? spell_wide(base, raw) : spell_narrow(type, raw);
}

}  // namespace

int constant_type(std::string_view name) {
  auto next = [&](const auto& names) {
    std::string_view word = name.substr(0, name.find('.'));
    name.remove_prefix(std::min(name.size(), word.size() + 1));
    auto found = std::find(std::begin(names), std::end(names), word);
    return found == std::end(names) ? -1 : int(found - std::begin(names));
  };
  int type = next(kBaseNames);
  while (type >= 0 && !name.empty()) {
    int flag = next(kFlagNames);
    type = flag < 0 ? -1 : type | kAbs << flag;
  }
  return type;
}

bool inline_pattern(int type, const Value& value, uint64_t& pattern) {
  if (!is_wide(base_of(type))) {
    if (narrow_pattern(type, value, pattern)) return false;
    return !(type & kAsReal) || value.kind == Value::kReal || is_inline_integer(int32_t(pattern));
  }
  bool small = value.kind == Value::kInteger && is_inline_integer(value.integer);
  pattern = small ? with_signs(type, value.integer, 1ull << 63) : wide_pattern(type, value);
  return !has_unclear_sign(type, value);
}

LiteralBits literal_bits(int type, int width, const Value& value) {
  if (is_wide(base_of(type))) return wide_literal(type, width, value);
  LiteralBits bits;
  bits.error = narrow_pattern(type, value, bits.raw);
  return bits;
}

std::optional<LiteralSpelling> spell_literal(int type, int width, uint64_t raw, bool is_explicit) {
  if (width == 64) return spell_long_literal(type, raw, is_explicit);
  Base base = base_of(type);
  if (base == kK16 || base == kK32) return hex(raw);
  if (base == kImm32) return is_explicit && inline_float(base, raw) ? hex(raw) : spell_narrow(type, raw);
  bool marked = !(type & kOnly) && could_be_inline(base, raw);
  if (is_explicit && base == kF64) marked = is_inline_integer(int32_t(raw)) || inline_float(base, raw << 32);
  if (marked != bool(type & kLit)) return std::nullopt;
  if (marked) return hex(raw);
  return is_wide(base) ? spell_wide(base, base == kF64 ? raw << 32 : raw) : spell_narrow(type, raw);
}

NumberType number_type(int type) {
  switch (base_of(type)) {
    case kB16:
      return {NumberType::kUnsigned, 16};
    case kI64:
      return {NumberType::kUnsigned, 64};
    case kF16:
    case kK16:
      return {NumberType::kFloat, 16, 5};
    case kBf16:
      return {NumberType::kFloat, 16, 8};
    case kV2f16:
    case kSplat:
      return {NumberType::kFloat, 16, 5, true};
    case kV2bf16:
      return {NumberType::kFloat, 16, 8, true};
    case kK32:
      return {NumberType::kFloat, 32, 8};
    case kF64:
    case kK64:
      return {NumberType::kFloat, 64, 11};
    default:
      return {NumberType::kUnsigned, 32};
  }
}

}  // namespace gpuasm
