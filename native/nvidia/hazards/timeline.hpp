// A function's instructions with their scheduling and the paths between them: what the searches walk.
#pragma once

#include <bitset>

#include "nvidia/decode/instruction.hpp"

namespace gpuasm::sass {

// An instruction, with what compiler output has shown about its operation.
struct Step : Instruction {
  bool variable = false;    // scoreboards guard its registers, and not stalls
  bool optional = false;    // it is variable only in the functions that give its unit barriers
  bool unfamiliar = false;  // nothing is known about it
  // Work for which no register stands. Each bit is a sort of it: see `Timeline.order` in the stub.
  uint8_t until_done = 0, until_read = 0, awaits = 0;

  // Whether it may be unfinished when the next one issues. Unoptimised code has a stall of 0 in place of
  // every barrier, but still waits for warpgroup multiplies.
  bool lingers() const { return variable && (stall || traits->in_group); }

  // Predicates are always read at issue.
  bool reads_late(const Operand& operand) const {
    if (!variable || operand.file >= kPredicate) return false;
    return operand.file == kGeneral || unfamiliar || traits->holds_uniform_sources;
  }
};

struct Timeline {
  const Decoded* decoded;
  std::vector<Step> steps;
  flow::Graph graph;

  Array<Operand> operands(const Step& step) const { return decoded->operands(step); }

  // Whether the step changes the predicate that `guard` tests.
  bool changes(const Step& step, Guard guard) const {
    if (guard <= kNever) return false;
    for (const Operand& operand : operands(step)) {
      if (operand.writes && operand.holds(guard / 2)) return true;
    }
    return false;
  }

  // The guard that still tells, after the step, whether it ran.
  Guard lasting_guard(const Step& step) const { return changes(step, step.guard) ? kAlways : step.guard; }

  // Makes the steps with optional barriers variable if any of their unit has one, or if `always`.
  void settle_optional(bool always) {
    std::bitset<UINT8_MAX + 1> has_barriers;  // by unit, which its queue stands for
    for (const Step& step : steps) {
      if (step.write_barrier != kNoScoreboard || step.read_barrier != kNoScoreboard)
        has_barriers.set(step.traits->read_queue);
    }
    for (Step& step : steps) {
      if (step.optional) step.variable = always || has_barriers[step.traits->read_queue];
    }
  }
};

}  // namespace gpuasm::sass
