// A line in which some stretches have been replaced, with the way back to what was written.
#pragma once

#include <string>
#include <vector>

#include "source/problems.hpp"

namespace gpuasm::source {

struct Respelling {
  struct Stretch {
    size_t written_start, written_end;
    size_t start, end;  // in `text`
    Place declared;     // of the name that was written there
  };

  std::string text;
  std::vector<Stretch> stretches;

  // The place of a part of `text`, where `line` is that of the line as it was written.
  Place place_of(Place line, size_t start, size_t length) const {
    const size_t first = written_offset(start, false);
    const size_t last = length ? written_offset(start + length, true) : first;
    return line.part(first, last - first);
  }

  // The declaration of the first name in a part of `text`; nowhere if it holds none.
  Place declaration_in(size_t start, size_t end) const {
    for (const Stretch& each : stretches) {
      if (each.start < end && start < each.end) return each.declared;
    }
    return {};
  }

 private:
  // An offset inside a stretch moves out to its edge.
  size_t written_offset(size_t offset, bool is_end) const {
    size_t written = offset;
    for (const Stretch& each : stretches) {
      if (offset <= each.start) return offset == each.start ? each.written_start : written;
      if (offset < each.end) return is_end ? each.written_end : each.written_start;
      written = each.written_end + offset - each.end;
    }
    return written;
  }
};

}  // namespace gpuasm::source
