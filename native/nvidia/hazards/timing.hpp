// Finds the dependences that only the stalls between two instructions keep safe.
#pragma once

#include <functional>
#include <vector>

#include "nvidia/hazards/timeline.hpp"

namespace gpuasm::sass {

struct Dependence {
  // The producer, each instruction that runs between, and the consumer.
  const std::vector<uint32_t>& path;
  const Operand &from, &to;
  int cycles;
  bool has_barriers;  // the producer is timed although it has a variable latency
};

// Visits each use or overwriting of a register less than `reach(port)` cycles after a port had it.
// Where paths meet, only one that is shorter than those before it goes on.
void visit_dependences(const Timeline& timeline, const std::function<int(uint32_t port)>& reach,
                       const std::function<void(const Dependence&)>& visit);

// An instruction that takes a register from the reuse cache after the register was overwritten.
struct StaleReuse {
  uint32_t keeper, writer, consumer;
  uint16_t reg;
};

std::vector<StaleReuse> find_stale_reuses(const Timeline& timeline);

}  // namespace gpuasm::sass
