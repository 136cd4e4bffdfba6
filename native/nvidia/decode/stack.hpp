// Follows the stack pointer through a function. `nvidia/binary/stack.py` describes the result.
#pragma once

#include <map>
#include <optional>

#include "nvidia/decode/instruction.hpp"

namespace gpuasm::sass {

// What a write does to the pointer: it adds a number, loads the top of the stack, or else loses track.
struct PointerChange {
  std::optional<int64_t> step;
  bool loads_top = false;
};

struct Stack {
  int64_t frame = 0;
  bool is_dynamic = false;
  std::vector<Extent> strays;
  std::vector<uint32_t> unbalanced;
};

// `changes` has each instruction that writes the pointer.
Stack follow_stack(const Decoded& decoded, const std::map<uint32_t, PointerChange>& changes);

}  // namespace gpuasm::sass
