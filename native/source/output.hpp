// The sections that statements append to.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "source/problems.hpp"

namespace gpuasm::source {

// Where each line's bytes start in its section, and where the line is in the source.
struct Lines {
  std::vector<uint32_t> offsets;
  std::vector<Place> places;

  size_t size() const { return offsets.size(); }
  void add(size_t offset, Place place) {
    offsets.push_back(offset);
    places.push_back(place);
  }
};

// Names a line in every reading of a source. Instructions count up from 0, and data counts down from -1.
using Ordinal = int64_t;

struct Section {
  bool has_bytes = true;
  std::string bytes;
  size_t zeros = 0;  // the size of a section without bytes
  size_t alignment = 1;
  std::string padding;  // only code has any
  std::optional<int64_t> address;
  bool is_apart = false;  // its addresses are only offsets, so its distance from others is not known
  uint32_t group = 0;     // sections of one group share the lines that the reader has learned; 0 is none

  Lines instructions;
  // For each instruction: whether its line gave its scheduling, and whether it gave its hidden fields.
  std::vector<uint8_t> prefixed, annotated;
  Lines data;  // kept only in code, where data may be instructions

  size_t size() const { return has_bytes ? bytes.size() : zeros; }
};

// Arithmetic on addresses wraps.
constexpr int64_t wrapping_add(int64_t a, uint64_t b) { return static_cast<int64_t>(a + b); }

// Whether `value` fits in `size` bytes, signed or unsigned.
constexpr bool fits(int64_t value, size_t size) {
  return size >= 8 || (value >= -(int64_t{1} << (8 * size - 1)) && value < int64_t{1} << 8 * size);
}

class Output {
 public:
  explicit Output(Problems& problems) : problems_(problems) {}

  std::vector<Section> sections;
  int current_index = -1;

  Section& current(Place place) {
    if (current_index < 0) throw SourceError{place, "this must be inside a section"};
    return sections[current_index];
  }

  void append(std::string_view bytes, Place place) {
    Section& section = current(place);
    if (section.has_bytes && (total_ += bytes.size()) <= kMaxOutputBytes) {
      section.bytes.append(bytes);
    } else {
      fill(1, bytes, place);
    }
  }

  // Has `code` appended ahead of a line that is yet to be read.
  void insert_before(int section, Ordinal line, std::string_view code) {
    insertions_[{section, line}] += code;
  }
  bool has_insertions() const { return !insertions_.empty() || !trailers_.empty(); }
  // Appends what is to stand before this line of the current section.
  void append_insertion(Ordinal line, Place place) {
    if (insertions_.empty()) return;
    if (auto insertion = insertions_.extract({current_index, line})) append(insertion.mapped(), place);
  }

  // Has `code` appended right behind an instruction that is yet to be read, ahead of any label.
  void insert_after(int section, Ordinal line, std::string_view code) { trailers_[{section, line}] += code; }
  void append_trailer(Ordinal line, Place place) {
    if (trailers_.empty()) return;
    if (auto trailer = trailers_.extract({current_index, line})) append(trailer.mapped(), place);
  }

  // What is appended next is the data of a new line.
  void start_data(Place place);
  // As `start_data`, for a further value of a list, which may be an instruction of its own.
  void start_value(Place place);

  void append_integer(int64_t value, size_t size, Place place);
  void fill(uint64_t count, std::string_view pattern, Place place);

  // Pads with `pattern`, or with the section's own if it is empty, unless that takes over `most` bytes.
  void align(uint64_t alignment, std::string_view pattern, uint64_t most, Place place);

 private:
  Problems& problems_;
  size_t total_ = 0;
  std::map<std::pair<int, Ordinal>, std::string> insertions_, trailers_;
};

// The `size` bytes of `value`, least significant first. Throws if it does not fit.
std::string integer_bytes(int64_t value, size_t size, Place place);

}  // namespace gpuasm::source
