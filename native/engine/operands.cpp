// Matching numbers and registers.
#include <cmath>

#include "engine/constants.hpp"
#include "engine/floats.hpp"
#include "engine/parser.hpp"

namespace gpuasm {
namespace {

using Wide = __int128;

// Up to here a half holds every integer, and no bits of a useful float are so small.
constexpr double kLargestPlainInteger = 2048;

std::string spelled(int64_t value, bool hex) {
  Line line;
  line.put_integer(value, true, hex);
  return std::string(line.trimmed());
}

std::string outside(int64_t low, int64_t high, bool hex) {
  return " is out of range; use " + spelled(low, hex) + " to " + spelled(high, hex);
}

std::string range_of(const Field& field, bool hex) {
  uint64_t lowest = field.is_signed && field.width ? 1ull << (field.width - 1) : 0;
  int64_t a = field.value_of(lowest), b = field.value_of((lowest - 1) & low_mask(field.width));
  return outside(std::min(a, b), std::max(a, b), hex);
}

enum Fit { kFits, kMisaligned, kOutOfRange };

// The raw bits for `value`, cut to the field even where they do not fit.
Fit fit(const Field& field, int64_t value, uint64_t& raw) {
  Wide steps = Wide(value) - field.bias;
  if (field.scale != 1) {
    if (steps % field.scale) return kMisaligned;
    steps /= field.scale;
  }
  raw = uint64_t(steps) & low_mask(field.width);
  return field.value_of(raw) == value ? kFits : kOutOfRange;
}

}  // namespace

size_t Parser::read_digits(size_t at, int64_t& value) const {
  auto [end, error] = std::from_chars(text_.data() + at, text_.data() + text_.size(), value);
  return is_digit(peek(at)) && error == std::errc() ? end - text_.data() : kNoMatch;
}

Parser::Reading Parser::read_value(size_t at) {
  size_t start = skip_spaces(at);
  auto reading =
      std::find_if(readings_.begin(), readings_.end(), [&](auto& read) { return read.start == start; });
  if (reading == readings_.end()) {
    Reading read{start, start, {}};
    std::string_view rest = line_.substr(start, text_.size() - start), open = syntax_.label_open;
    size_t length = read_number(rest, read.value);
    char after = peek(start + length);
    // Most operands are bare numbers, which need no evaluator. A dot starts a suffix: 0.H1
    if (!length || !(after == 0 || after == ',' || after == ']' || after == ':' || after == '.')) {
      bool marked = !open.empty() && rest.substr(0, open.size()) == open;
      size_t inner = marked ? skip_spaces(start + open.size()) - start : 0, before = start;
      while (before && is_space(peek(before - 1))) --before;
      read.value = {};
      read.is_marked = marked;
      length = evaluator_->read(rest.substr(inner), syntax_, before && peek(before - 1) == '|', read.value);
      if (length && marked) {
        size_t end = match_text(syntax_.label_close, start + inner + length);
        length = end == kNoMatch ? 0 : end - start;
      }
    }
    read.end = start + length;
    reading = readings_.insert(readings_.end(), read);
  }
  // A bare word is a symbol only if no form takes it as a keyword.
  if (reading->end > start && reading->value.kind == Value::kSymbolic && !reading->is_marked &&
      !symbols_allowed_) {
    saw_symbol_ = true;
    return {start, start, {}};
  }
  return *reading;
}

bool Parser::place(const FieldNode& node, uint64_t raw, const Reading& reading, const Next* next,
                   const char* warning) {
  Bits value = node.field.place(raw);
  if (!agrees(node.field.mask, value)) {
    if (!diagnosing_) return false;
    std::string message = node.kind == Kind::kLiteral
                              ? "an instruction holds only one literal value, and this is a second"
                              : conflict(node.field.mask, value, reading.start, reading.end);
    return refuse(node.kind == Kind::kLiteral ? kRange : kConflict, reading.start, reading.end, message,
                  nullptr, reading.end, next);
  }
  bool symbolic = reading.value.kind == Value::kSymbolic;
  return pinned(node.field.mask, value, [&] {
    if (!symbolic && !warning && node.kind != Kind::kTarget) return resume(next, reading.end);
    return decide({&node, reading.start, nullptr, symbolic, reading.value.tag, warning}, nullptr, reading.end,
                  next);
  });
}

bool Parser::place_integer(const FieldNode& node, int64_t value, bool hex, const Reading& reading,
                           const Next* next) {
  // A field with no bits has nowhere to put a value that comes later.
  if (!node.field.width && reading.value.kind == Value::kSymbolic) return expect(reading.start, "<number>");
  uint64_t raw = 0;
  Fit result = reading.value.known ? fit(node.field, value, raw) : kFits;
  const Number* wrapping =
      node.kind == Kind::kNumber && node.as<Number>().wraps ? &node.as<Number>() : nullptr;
  if (wrapping && reading.value.known && result != kMisaligned) {
    result = value >= wrapping->low && value <= wrapping->high ? kFits : kOutOfRange;
  }
  if (result == kFits && reading.value.kind != Value::kReal) return place(node, raw, reading, next);
  if (!diagnosing_) return false;
  std::string message = written(reading.start, reading.end);
  if (node.kind == Kind::kTarget) message = "the distance to " + message + ", " + spelled(value, hex) + ",";
  if (reading.value.kind == Value::kReal) {
    message = written(reading.start, reading.end) + " is not an integer";
  } else if (result == kMisaligned) {
    message += " is not a multiple of " + std::to_string(std::abs(node.field.scale));
    if (node.field.bias % node.field.scale) message += " from " + spelled(node.field.bias, hex);
  } else {
    message += wrapping ? outside(wrapping->low, wrapping->high, hex) : range_of(node.field, hex);
  }
  return refuse(reading.value.kind == Value::kReal ? kShape : kRange, reading.start, reading.end, message,
                nullptr, reading.end, next);
}

bool Parser::match_number(const Number& number, size_t at, const Next* next) {
  Reading reading{at, at, {}};
  if (number.format != Number::kDigits) {
    reading = read_value(at);
  } else {
    if (!at || !is_word(peek(at - 1))) reading.start = skip_spaces(at);
    reading.end = read_digits(reading.start, reading.value.integer);
  }
  if (reading.end == reading.start || reading.end == kNoMatch) return expect(at, "<number>");
  return place_integer(number, reading.value.integer, number.format == Number::kHex, reading, next);
}

bool Parser::match_target(const Target& target, size_t at, const Next* next) {
  Reading reading = read_value(at);
  if (reading.end == reading.start) return expect(at, "<label>");
  int64_t value = reading.value.integer;
  if (target.absolute || reading.value.kind != Value::kInteger) {
    return place_integer(target, uint64_t(value) - address_ - form_->size, true, reading, next);
  }
  int64_t high = low_mask(std::min(target.field.width, 63)), low = -(high / 2) - 1;
  if (value >= low && value <= high) return place(target, value, reading, next);
  return diagnosing_ &&
         refuse(kRange, reading.start, reading.end,
                written(reading.start, reading.end) + outside(low, high, false), nullptr, reading.end, next);
}

bool Parser::match_float(const Float& real, size_t at, const Next* next) {
  FloatFormat format{real.exponent, real.field.width - 1 - real.exponent};
  size_t start = skip_spaces(at), word = start + (peek(start) == '-' || peek(start) == '+'), end = word;
  uint64_t raw = peek(start) == '-' ? format.sign() : 0;
  std::string name;
  if (!is_digit(peek(word))) {
    for (; is_word(peek(end)); ++end) name += lower(peek(end));
  }
  auto refused = [&](const char* why) {
    return diagnosing_ && refuse(kRange, start, end, written(start, end) + why, nullptr, end, next);
  };

  if (name == "inf") return place(real, raw | format.infinity(), {start, end, {}}, next);
  if (name == "qnan" || name == "snan") {
    uint64_t quiet = real.quiet ? real.quiet : format.quiet_bit(),
             signalling = real.signalling ? real.signalling : 1;
    raw |= format.infinity() | ((name == "qnan" ? quiet : signalling) & low_mask(format.mantissa));
    if (peek(end) == '(') {
      Value payload;
      size_t length = read_number(std::string_view(text_).substr(end + 1), payload);
      if (!length || peek(end + 1 + length) != ')') return expect(end + 1, "<number>");
      end += length + 2;
      bool same = !((payload.integer ^ raw) & (~low_mask(format.mantissa) | format.quiet_bit()));
      if (!same || !format.is_nan(raw = payload.integer))
        return refused(" does not hold the bits of such a NaN");
    }
    return place(real, raw, {start, end, {}}, next);
  }

  Reading reading = read_value(at);
  if ((end = reading.end) == start || reading.value.kind == Value::kSymbolic) return expect(at, "<float>");
  // A hexadecimal number is the bit pattern: no one writes a float's value so.
  if (reading.value.kind == Value::kInteger && peek(word) == '0' && lower(peek(word + 1)) == 'x') {
    raw = reading.value.integer;
    return raw & ~low_mask(real.field.width) ? refused(" is not a bit pattern of this float")
                                             : place(real, raw, reading, next);
  }
  // An expression has no type: a large value may be bits, and a real inside one stands for those of a double.
  bool is_numeral = std::all_of(&text_[word], &text_[end], is_digit);
  if (reading.value.kind == Value::kInteger && !is_numeral &&
      std::abs(double(reading.value.integer)) > kLargestPlainInteger) {
    return refused(" could be a float's value or its bits; write the number here, or pass it to a macro");
  }
  double value = reading.value.kind == Value::kReal ? reading.value.real : double(reading.value.integer);
  if (!format.round(value, raw)) return refused(" is out of this float's range");
  bool cut_double = real.exponent == 11 && format.value(raw) != value;
  return place(real, raw, reading, next,
               cut_double ? "only the upper half of this double is kept; it is rounded" : nullptr);
}

bool Parser::match_const(const Names& names, size_t at, const Next* next) {
  Reading reading = read_value(at);
  if (reading.end == reading.start) return expect(at, "<constant>");
  uint64_t pattern;
  if (reading.value.kind != Value::kSymbolic && inline_pattern(names.type, reading.value, pattern)) {
    for (const Entry& entry : names.entries) {
      if (entry.pattern == pattern) return place(names, entry.raw, reading, next);
    }
  }
  return diagnosing_ && refuse(kShape, reading.start, reading.end,
                               written(reading.start, reading.end) +
                                   " is no inline constant, and a literal cannot stand here",
                               nullptr, reading.end, next);
}

bool Parser::match_literal(const Literal& literal, size_t at, const Next* next) {
  Reading reading = read_value(at);
  if (reading.end == reading.start) return expect(at, "<constant>");
  LiteralBits bits = literal_bits(literal.type, literal.field.width, reading.value);
  if (!bits.error) return place(literal, bits.raw, reading, next, bits.warning);
  return diagnosing_ && refuse(kRange, reading.start, reading.end, bits.error, nullptr, reading.end, next);
}

// Reads `v4`, or for a ranged register `v[4]`, `v[4:7]` or `[v4,v5]`.
size_t Parser::read_registers(const Register& reg, size_t at, bool in_list, int64_t& first, int64_t& count) {
  count = 1;
  if (reg.ranged && !in_list && peek(skip_spaces(at)) == '[') {
    at = skip_spaces(at);
    for (count = 0; count == 0 || peek(at) == ','; ++count) {
      int64_t index, width;
      at = read_registers(reg, at + 1, true, index, width);
      if (at == kNoMatch || width != 1 || (count && uint64_t(index) - first != uint64_t(count)))
        return kNoMatch;
      if (!count) first = index;
      at = skip_spaces(at);
    }
    return peek(at) == ']' ? at + 1 : kNoMatch;
  }
  if ((at = match_text(reg.file.matched, at)) == kNoMatch) return kNoMatch;
  if (is_digit(peek(at))) return read_digits(at, first);
  if (!reg.ranged || peek(at = skip_spaces(at)) != '[') return kNoMatch;
  auto bound = [&](int64_t& value) {
    Reading reading = read_value(at + 1);
    value = reading.value.integer;
    at = skip_spaces(reading.end);
    return reading.end > reading.start && reading.value.kind == Value::kInteger;
  };
  int64_t last;
  if (!bound(first)) return kNoMatch;
  if (peek(at) == ':') {
    if (!bound(last)) return kNoMatch;
    count = uint64_t(last) - first + 1;
  }
  return peek(at) == ']' ? at + 1 : kNoMatch;
}

bool Parser::match_register(const Register& reg, size_t at, const Next* next) {
  int64_t first = 0, count = 0, wanted = reg.ranged ? reg.count : 1;
  size_t end = read_registers(reg, at, false, first, count);
  if (end == kNoMatch) return diagnosing_ && expect(at, "<" + std::string(reg.file.printed) + " register>");
  Reading reading{skip_spaces(at), end, {}};
  uint64_t raw = 0;
  Fit result = first < 0 || first > reg.limit - wanted ? kOutOfRange : fit(reg.field, first, raw);
  if (result == kFits && reg.align > 1 && first % reg.align) result = kMisaligned;
  if (result == kFits && count == wanted) return place(reg, raw, reading, next);
  if (!diagnosing_) return false;

  std::string message = written(reading.start, end), file(reg.file.printed);
  if (count != wanted) {
    message += " has the wrong width; this operand takes " + std::to_string(wanted) +
               (wanted == 1 ? " register" : " registers");
  } else if (result == kMisaligned) {
    message += " is misaligned; start at a multiple of " +
               std::to_string(std::max<int64_t>(reg.align, std::abs(reg.field.scale)));
  } else {
    int64_t a = reg.field.value_of(0), b = reg.field.value_of(low_mask(reg.field.width));
    int64_t last = std::min<int64_t>(reg.limit - wanted, std::max(a, b)) + wanted - 1;
    message += " is out of range; use " + file + std::to_string(std::max<int64_t>(0, std::min(a, b))) +
               " to " + file + std::to_string(last);
  }
  return refuse(count != wanted ? kShape : kRange, reading.start, end, message, nullptr, end, next);
}

}  // namespace gpuasm
