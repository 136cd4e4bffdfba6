// What a handler can reach: the warp that runs, and the thread of the host that runs it.
#pragma once

#include "emulator/memory.hpp"
#include "emulator/pending.hpp"
#include "emulator/warp.hpp"

namespace gpuasm::emulator {

struct Context {
  Context(const Launch& launch, Host& host, Code& code, const Memory& memory)
      : launch(launch), host(host), code(code), memory(memory) {}
  virtual ~Context() = default;

  // Waits until all earlier clusters have ended, and stops guessing. See `memory.hpp`.
  virtual void take_turn() = 0;
  // How many instructions may run before this is asked again: at most `wanted`, and 0 at the limit.
  virtual u32 allowance(u32 wanted) = 0;

  const Launch& launch;
  Host& host;
  Code& code;
  const Memory& memory;

  std::vector<Block> blocks;  // of the cluster
  Clock signalled;            // what atomics and fences have made visible in it
  Pending pending;
  Warp* warp = nullptr;
  const Instruction* instruction = nullptr;
  u64 lanes = 0;  // that the instruction's guard lets through

  // Set by a handler that has changed `warp->next` or the active lanes.
  bool has_moved = false;
  bool yields = false;

  bool is_guessing = false;
  Journal journal;
  // The region that an instruction used last, by the low bits of its number.
  std::array<const Memory::Mapped*, 64> recent{};

  // What a new warp must put back of its registers, as of this version of `Code::written`.
  std::vector<Extent> to_restore;
  u32 restore_version = 0;

  u64 executed = 0;
  std::vector<Count> counts;  // by the instruction's number

  int traced_lane = -1;
  std::vector<Written> written;
};

// Runs one cluster to its end, or throws a fault.
void run_cluster(Context& context, u64 index);
// The index of the cluster that holds a block.
u64 cluster_of(const Launch& launch, const Triple& block);

}  // namespace gpuasm::emulator
