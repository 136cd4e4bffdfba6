// Makes an instruction's ops fewer, with what is known only once it is fetched for a run.
//
// Lowering computes each value in a temporary, and then writes it to a register in the lanes that are on.
// Where those are all lanes, the op that computes it can as well put it there. And a constant bank does not
// change in a run, so what is loaded from a fixed place in it is a constant.
#pragma once

#include <functional>

#include "emulator/memory.hpp"

namespace gpuasm::emulator {

// An op that has its primitive in place of a handler.
struct Draft {
  const Primitive* primitive;
  Op op;
};

struct Shortcuts {
  const Launch& launch;
  const Memory& memory;
  Frame constants;                   // reads the operands that are constants
  std::function<i32(u32)> constant;  // gives the operand for a word

  // The offset of the registers that say which lanes these ops apply to, if there are such.
  std::optional<i32> mask(const std::vector<Draft>& ops) const;
  // Ops that do the same, given that the mask at `full`, if any, has all lanes.
  std::vector<Draft> take(std::vector<Draft> ops, std::optional<i32> full) const;

 private:
  bool is_temporary(i32 offset) const;
  bool is_mask(const i32* lanes) const;
  bool has_all(const i32* lanes, std::optional<i32> full) const;
  bool fold(std::vector<Draft>& ops, size_t index) const;
  bool write_at_once(std::vector<Draft>& ops, size_t index) const;
};

}  // namespace gpuasm::emulator
