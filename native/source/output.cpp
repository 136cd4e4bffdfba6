// Appends data and padding to sections, within the limit on output.
#include "source/output.hpp"

namespace gpuasm::source {

std::string integer_bytes(int64_t value, size_t size, Place place) {
  if (!fits(value, size)) {
    int bits = 8 * size;
    throw SourceError{place, std::to_string(value) + " does not fit in " + std::to_string(bits) +
                                 " bits; the range is " + std::to_string(-(int64_t{1} << (bits - 1))) +
                                 " to " + std::to_string(low_mask(bits))};
  }
  return std::string(reinterpret_cast<const char*>(&value), size);
}

void Output::start_data(Place place) {
  if (current_index < 0 || sections[current_index].padding.empty()) return;
  Section& section = sections[current_index];
  append_insertion(-1 - Ordinal(section.data.size()), place);
  section.data.add(section.size(), place);
}

void Output::start_value(Place place) {
  constexpr size_t kWordBytes = 4;
  constexpr size_t kMostLines = 1 << 22;  // past these, a whole list counts as one line, to bound the memory
  const Section& section = current(place);
  if (section.size() % kWordBytes == 0 && section.data.size() < kMostLines) start_data(place);
}

void Output::append_integer(int64_t value, size_t size, Place place) {
  append(integer_bytes(value, size, place), place);
}

void Output::fill(uint64_t count, std::string_view pattern, Place place) {
  Section& section = current(place);
  if (pattern.empty()) return;
  bool is_zero = pattern.find_first_not_of('\0') == pattern.npos;
  if (!section.has_bytes) {
    constexpr uint64_t kMaxZeros = uint64_t{1} << 48;
    if (!is_zero) throw SourceError{place, "this section has no contents, so it can only hold zeros"};
    if (count > (kMaxZeros - section.zeros) / pattern.size())
      throw SourceError{place, "the section is too large"};
    section.zeros += count * pattern.size();
    return;
  }
  if (total_ > kMaxOutputBytes || count > (kMaxOutputBytes - total_) / pattern.size()) {
    problems_.refuse(place,
                     "the output passes the limit of " + std::to_string(kMaxOutputBytes >> 20) + " MiB");
  }
  size_t start = section.bytes.size(), size = count * pattern.size();
  total_ += size;
  section.bytes.resize(start + size);
  for (size_t at = 0; !is_zero && at < size; at += pattern.size()) {
    pattern.copy(&section.bytes[start + at], pattern.size());
  }
}

void Output::align(uint64_t alignment, std::string_view pattern, uint64_t most, Place place) {
  Section& section = current(place);
  if (!alignment || alignment & (alignment - 1) || alignment > uint64_t{1} << kMaxAlignmentLog2) {
    throw SourceError{
        place, "an alignment is a power of two, up to the limit of 2**" + std::to_string(kMaxAlignmentLog2)};
  }
  section.alignment = std::max<size_t>(section.alignment, alignment);
  uint64_t gap = -static_cast<uint64_t>(section.size()) & (alignment - 1);
  if (gap > most) return;
  if (!pattern.empty() && gap % pattern.size()) {
    throw SourceError{place, std::to_string(gap) + " bytes of padding are no whole number of fill values"};
  }
  if (pattern.empty()) pattern = section.padding;
  size_t zeros = pattern.empty() ? gap : gap % pattern.size();
  fill(zeros, std::string_view("", 1), place);
  if (gap > zeros) fill(gap / pattern.size(), pattern, place);
}

}  // namespace gpuasm::source
