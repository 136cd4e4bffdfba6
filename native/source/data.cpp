// Reads data and alignment directives.
#include "source/data.hpp"

#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

namespace gpuasm::source {
namespace {

template <class Item>
void each_item(Cursor& cursor, Item item) {
  if (cursor.at_end()) return;
  do item();
  while (cursor.accept(','));
}

uint64_t not_negative(int64_t value, const Cursor& cursor) {
  if (value < 0) cursor.fail_last("this cannot be negative, and is " + std::to_string(value));
  return value;
}

template <class Real>
std::string read_real(Cursor& cursor) {
  size_t start = (cursor.skip_space(), cursor.at);
  bool is_negative = cursor.accept('-');
  if (!is_negative) cursor.accept('+');
  bool is_hex = cursor.peek() == '0' && lower(cursor.ahead(1)) == 'x';
  const char *digits = cursor.text.data() + cursor.at + 2 * is_hex,
             *end = cursor.text.data() + cursor.text.size();
  Real value = 0;
  auto result =
      std::from_chars(digits, end, value, is_hex ? std::chars_format::hex : std::chars_format::general);
  if (result.ec == std::errc::result_out_of_range) cursor.fail("this number is out of range for its size");
  if (result.ec != std::errc()) cursor.fail("expected a floating-point number");
  cursor.at = result.ptr - cursor.text.data();
  cursor.token_from(start);
  if (is_negative) value = -value;
  std::string bytes(reinterpret_cast<const char*>(&value), sizeof value);
  if (std::isnan(value)) {
    // llvm-mc's NaN has every bit of its payload set.
    bytes.assign(sizeof value, '\xff').back() = is_negative ? '\xff' : '\x7f';
  }
  return bytes;
}

}  // namespace

void Data::integers(Cursor& cursor, int size) {
  bool is_first = true;
  each_item(cursor, [&] {
    if (!std::exchange(is_first, false)) output_.start_value(cursor.next());
    Term term = expressions_.parse(cursor);
    fixups_.append_integer(term, size, cursor.last());
  });
}

void Data::reals(Cursor& cursor, int size) {
  each_item(cursor, [&] {
    std::string bytes = size == sizeof(float) ? read_real<float>(cursor) : read_real<double>(cursor);
    output_.append(bytes, cursor.last());
  });
}

void Data::strings(Cursor& cursor, bool terminated) {
  each_item(cursor, [&] {
    std::string text = cursor.string();
    while (!terminated && cursor.peek() == '"') text += cursor.string();
    output_.append(text.append(terminated, '\0'), cursor.last());
  });
}

void Data::string_list(Cursor& cursor) {
  const Place place = cursor.last();
  std::vector<std::string> strings{cursor.string()};
  std::string suffix;
  while (cursor.accept(',')) {
    if (cursor.accept("suffix")) {
      cursor.expect("=");
      suffix = cursor.string();
      break;
    }
    strings.push_back(cursor.string());
  }
  suffix += '\0';
  for (const std::string& each : strings) {
    output_.append(each, place);
    output_.append(suffix, place);
  }
}

void Data::leb128(Cursor& cursor, bool is_signed) {
  each_item(cursor, [&] {
    int64_t value = size_or_assumption(cursor);
    std::string bytes;
    for (bool more = true; more;) {
      int low = value & 0x7f;
      value = is_signed ? value >> 7 : static_cast<uint64_t>(value) >> 7;
      more = value != (is_signed && low & 0x40 ? -1 : 0);
      bytes += static_cast<char>(low | more << 7);
    }
    output_.append(bytes, cursor.last());
  });
}

int64_t Data::size_or_assumption(Cursor& cursor) {
  Term term = expressions_.parse(cursor);
  Symbols& symbols = expressions_.symbols;
  Place place = cursor.last();
  if (!assumptions || symbols.evaluate(term, place).is_number()) return symbols.number(term, place);
  input_.charge_statements(kSlowStatementCost, place);
  int64_t assumed = forwards.size() < assumptions->size() ? (*assumptions)[forwards.size()] : 0;
  forwards.push_back({term, place, assumed});
  return assumed;
}

uint64_t Data::count(Cursor& cursor) { return not_negative(expressions_.integer(cursor), cursor); }

// The optional next argument; empty if it is left out.
std::string Data::fill_value(Cursor& cursor, int size) {
  if (!cursor.accept(',') || cursor.peek() == ',') return "";
  int64_t value = expressions_.integer(cursor);
  return integer_bytes(value, size, cursor.last());
}

void Data::space(Cursor& cursor) {
  uint64_t size = not_negative(size_or_assumption(cursor), cursor);
  Place place = cursor.last();
  std::string value = fill_value(cursor, 1);
  value.resize(1);
  output_.fill(size, value, place);
}

void Data::fill(Cursor& cursor) {
  uint64_t repeats = not_negative(size_or_assumption(cursor), cursor);
  Place place = cursor.last();
  uint64_t size = cursor.accept(',') ? count(cursor) : 1;
  if (size > 8) cursor.fail_last("a value has at most 8 bytes");
  int64_t value = cursor.accept(',') ? expressions_.integer(cursor) : 0;
  if (size > 4 && static_cast<uint64_t>(value) >> 32) {
    cursor.fail_last("the value of .fill is 32 bits, extended with zeros; use .rept with .quad");
  }
  if (size) output_.fill(repeats, integer_bytes(value, size, cursor.last()), place);
}

void Data::origin(Cursor& cursor) {
  Term term = expressions_.parse(cursor);
  Place place = cursor.last();
  Symbols& symbols = expressions_.symbols;
  int64_t size = output_.current(place).size();
  if (!symbols.evaluate(term, place).is_number()) {
    term = symbols.combine(Op::kAdd, symbols.combine(Op::kSubtract, term, symbols.here(place), place),
                           {kNone, size}, place);
  }
  int64_t offset = symbols.number(term, place);
  if (offset < size) cursor.fail_last("this is behind the current offset, " + std::to_string(size));
  std::string value = fill_value(cursor, 1);
  value.resize(1);
  output_.fill(offset - size, value, place);
}

void Data::align(Cursor& cursor, int fill_size, bool is_log2) {
  uint64_t alignment = count(cursor);
  Place place = cursor.last();
  alignment = !is_log2 ? std::max<uint64_t>(alignment, 1) : alignment < 64 ? uint64_t{1} << alignment : 0;
  std::string value = fill_value(cursor, fill_size);
  uint64_t most = cursor.accept(',') ? count(cursor) : 0;
  output_.align(alignment, value, most ? most : alignment, place);
}

}  // namespace gpuasm::source
