// One line of text to one instruction.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/table.hpp"
#include "engine/value.hpp"

namespace gpuasm {

// Where a symbolic value went.
struct Fixup {
  uint32_t tag;
  int start, width;  // of the field's first slice, in bits
  bool is_target;    // relative to the end of the instruction; else the value itself
};

struct Encoded {
  Bits word;
  int size = 0;
  const Form* form = nullptr;
  bool has_prefix = false;
  bool uses_address = false;  // the same text gives other bits elsewhere
  std::vector<Fixup> fixups;
  std::string warning;
  bool is_rounded = false;  // the warning is that a double lost bits
};

struct Failure {
  enum Kind { kMnemonic, kSyntax, kValue, kRule };
  Kind kind = kSyntax;
  std::string message;
  size_t start = 0, end = 0;  // in the line
  std::vector<std::string> expected;
};

class Parser;

// Holds scratch space: make one for each thread, and use it for many lines.
class Encoder {
 public:
  explicit Encoder(const Engine& engine);
  ~Encoder();

  // `line` is one instruction with no label or comment. It may have the table's prefix and terminator,
  // and an `{xor=0x...}` annotation. A target's symbolic value is an address on the scale of `address`.
  bool encode(std::string_view line, int64_t address, Evaluator& evaluator, Encoded& out);

  // Why `encode` refused this line. Slower than encoding.
  Failure diagnose(std::string_view line, int64_t address, Evaluator& evaluator);

 private:
  std::unique_ptr<Parser> parser_;
};

}  // namespace gpuasm
