// The directives that append data and padding.
#pragma once

#include "source/expression.hpp"
#include "source/fixups.hpp"

namespace gpuasm::source {

// Each method reads the arguments of one kind of directive. Sizes are in bytes.
class Data {
 public:
  Data(Expressions& expressions, Fixups& fixups, Output& output)
      : expressions_(expressions), fixups_(fixups), output_(output) {}

  void integers(Cursor& cursor, int size);
  void reals(Cursor& cursor, int size);
  void strings(Cursor& cursor, bool terminated);
  void leb128(Cursor& cursor, bool is_signed);
  void space(Cursor& cursor);
  void fill(Cursor& cursor);
  void origin(Cursor& cursor);
  void align(Cursor& cursor, int fill_size, bool is_log2);

 private:
  uint64_t count(Cursor& cursor);
  std::string fill_value(Cursor& cursor, int size);

  Expressions& expressions_;
  Fixups& fixups_;
  Output& output_;
};

}  // namespace gpuasm::source
