// Dependences that no scoreboard guards: only the stalls between two instructions keep them safe.
#pragma once

#include <functional>
#include <vector>

#include "nvidia/program.hpp"

namespace gpuasm::sass {

struct Dependence {
  // The producer, each instruction that runs between, and the consumer.
  const std::vector<uint32_t>& path;
  const Operand &from, &to;
  int cycles;
};

// Visits each use or overwriting of a register less than `reach(port)` cycles after a port had it.
// Where paths meet, only one that is shorter than those before it goes on.
// With `optional`, instructions with optional barriers are timed even where they have them.
void visit_dependences(const Program& program, bool optional, const std::function<int(uint32_t port)>& reach,
                       const std::function<void(const Dependence&)>& visit);

// An instruction that takes a register from the reuse cache after the register was overwritten.
struct StaleReuse {
  uint32_t keeper, writer, consumer;
  uint16_t reg;
};

std::vector<StaleReuse> find_stale_reuses(const Program& program);

}  // namespace gpuasm::sass
