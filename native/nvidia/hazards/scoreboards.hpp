// Follows results and sources of variable latency along every path, until a wait covers them.
#pragma once

#include <vector>

#include "nvidia/hazards/timeline.hpp"

namespace gpuasm::sass {

// An instruction that touches a register while an earlier one may still write or read it.
struct Race {
  uint32_t producer, consumer;
  uint16_t reg;  // from `kRegisters` on, a sort of work for which no register stands
  bool producer_writes, consumer_writes;
  uint8_t scoreboards;  // a wait for any of these would do
  bool overtaken;       // whether some later instruction is known to have finished
  bool has_met;         // whether a BAR has passed since
};

// Each race is taken as cured before the search goes on, so one missing wait is one race on each path.
// With `chains`, a timed instruction must wait for the sum that it adds to, like any other reader.
std::vector<Race> find_races(const Timeline& timeline, bool chains);

}  // namespace gpuasm::sass
