// The directives that append data and padding.
#pragma once

#include "source/expression.hpp"
#include "source/fixups.hpp"

namespace gpuasm::source {

// A count or a LEB128 value that waits for later lines, and the number that has stood in for it.
struct Forward {
  Term term;
  Place place;
  int64_t assumed;
};

// Each method reads the arguments of one kind of directive. Sizes are in bytes.
class Data {
 public:
  Data(Input& input, Expressions& expressions, Fixups& fixups, Output& output)
      : input_(input), expressions_(expressions), fixups_(fixups), output_(output) {}

  void integers(Cursor& cursor, int size);
  void reals(Cursor& cursor, int size);
  void strings(Cursor& cursor, bool terminated);
  // `.strings "a", "b"[, suffix="c"]`, which only exact source has.
  void string_list(Cursor& cursor);
  void leb128(Cursor& cursor, bool is_signed);
  void space(Cursor& cursor);
  void fill(Cursor& cursor);
  void origin(Cursor& cursor);
  void align(Cursor& cursor, int fill_size, bool is_log2);

  // Without these, a size must be known when its line is read. With them, each that is not takes the next
  // assumption, or 0, and joins `forwards`. The caller reads the source again until the two agree.
  std::optional<std::vector<int64_t>> assumptions;
  std::vector<Forward> forwards;

 private:
  int64_t size_or_assumption(Cursor& cursor);
  uint64_t count(Cursor& cursor);
  std::string fill_value(Cursor& cursor, int size);

  Input& input_;
  Expressions& expressions_;
  Fixups& fixups_;
  Output& output_;
};

}  // namespace gpuasm::source
