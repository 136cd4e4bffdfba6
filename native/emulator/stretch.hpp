// Instructions that follow each other, compiled to one run of ops once they have run often.
//
// Lowering sees one instruction at a time: it computes each value in a temporary, and writes it to a register
// in the lanes that are on. A stretch knows more: whether all lanes are on, what the constant banks hold, and
// which registers the next instructions overwrite. It is made in three steps.
//
// 1. `stretch.cpp` follows the instructions, and notes which value each register holds. A write becomes an op
//    only where the warp may leave the stretch.
// 2. `graph.hpp` leaves out the ops whose results are known.
// 3. `slots.cpp` drops the ops that nothing needs, and gives each result a slot: if it can, its register.
//
// A stretch does exactly what its instructions do, with the same accesses, faults and counts. That matters,
// because when it takes over depends on the timing of the host's threads.
#pragma once

#include <atomic>
#include <functional>
#include <optional>

#include "emulator/graph.hpp"
#include "emulator/launch.hpp"

namespace gpuasm::emulator {

struct Stretch {
  // The op that returns leaves in the context the last instruction that ran, and how many did.
  std::vector<Op> ops;
  std::vector<const Instruction*> instructions;
  bool writes_registers = false;
  // In `Context::ends`, the count of the runs that ended after `n` instructions is `n` places after this.
  u32 first_end = 0;
};

// What a stretch may take for granted at its start.
struct Premises {
  // The offset of a mask that has all lanes. The stretch is then left wherever a mask loses some.
  std::optional<i32> full_mask;
  // For one that starts with the prologue: the warp's index in its block.
  std::optional<u32> warp;
};

// Where the stretch for one place and one set of premises is kept.
struct Head {
  std::atomic<const Stretch*> stretch{nullptr};
  std::atomic<u32> visits{0};
};

// Gives the operand for a constant.
using ConstantPlacer = std::function<i32(const Words&)>;

// Whether a stretch can hold this instruction.
bool fits_a_stretch(const Lowered& lowered);
// The offset of the registers that say which lanes an instruction applies to, if there are such.
std::optional<i32> mask_of(const Lowered& lowered, const Launch& launch);

// All three steps, and the last one. They give nothing if the frame has too few temporaries.
std::optional<Stretch> compile_stretch(Context& context, const Instruction& first, const Premises& premises,
                                       const ConstantPlacer& place);
std::optional<Stretch> assign_slots(Graph& graph, const Launch& launch, const ConstantPlacer& place);

}  // namespace gpuasm::emulator
