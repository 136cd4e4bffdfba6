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
  // Raises `granted` to `wanted` more than have run, or to the limit.
  virtual void ask_for(u32 wanted) = 0;

  // A handler that may fault or leave a stretch says first which instruction it is part of.
  void enter(const Op* op) {
    instruction = op->instruction;
    position = op->position;
  }

  // Of the current instruction.
  Count& count() {
    if (instruction->number >= counts.size()) counts.resize(instruction->number + 1);
    return counts[instruction->number];
  }
  // The region that the current instruction used last, most likely.
  const Memory::Mapped*& recent_region() { return recent[instruction->number % recent.size()]; }

  const Launch& launch;
  Host& host;
  Code& code;
  const Memory& memory;

  std::vector<Block> blocks;  // of the cluster
  Clock signalled;            // what atomics and fences have made visible in it
  Pending pending;
  Warp* warp = nullptr;
  const Instruction* instruction = nullptr;
  u32 position = 0;  // in the current stretch
  u64 lanes = 0;     // that the instruction's guard lets through

  // Set by a handler that has changed `warp->next` or the active lanes.
  bool has_moved = false;
  bool yields = false;

  bool is_guessing = false;
  Journal journal;
  // By the low bits of the number of an instruction.
  std::array<const Memory::Mapped*, 64> recent{};

  // What a new warp must put back of its registers, as of this version of `Code::written`.
  std::vector<Extent> to_restore;
  u32 restore_version = 0;

  u64 executed = 0;
  u64 granted = 0;            // how far `executed` may get
  std::vector<Count> counts;  // by the instruction's number
  std::vector<u64> ends;      // of stretches, whose instructions are not in `counts`

  int traced_lane = -1;
  std::vector<Written> written;
};

// Runs one cluster to its end, or throws a fault.
void run_cluster(Context& context, u64 index);
// The index of the cluster that holds a block.
u64 cluster_of(const Launch& launch, const Triple& block);

}  // namespace gpuasm::emulator
