// What the vendors' listings and profilers put around instructions, for lines that are pasted from them.
// Only a statement that is nothing else is read in this way.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuasm::source {

struct Pasted {
  enum Kind { kUnknown, kHeading, kLabel, kInstruction };
  Kind kind = kUnknown;
  std::string_view text;  // the label's name or the instruction, within the statement
  bool restarts_addresses = false;
};

Pasted read_pasted(std::string_view statement, bool is_sass);

// The statement with spaces for the no-break spaces of web pages, if it has any. Its length is the same.
std::optional<std::string> with_plain_spaces(std::string_view statement);

}  // namespace gpuasm::source
