// What the vendors' listings and profilers put around instructions, for lines that are pasted from them.
// Only a statement that is nothing else is read in this way.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gpuasm::source {

struct Pasted {
  enum Kind { kUnknown, kHeading, kLabel, kInstruction };
  Kind kind = kUnknown;
  std::string_view text;  // the label's name or the instruction, within the statement
  bool restarts_addresses = false;
  std::optional<int64_t> address = {};  // from the columns before an instruction
};

Pasted read_pasted(std::string_view statement, bool is_sass);

}  // namespace gpuasm::source
