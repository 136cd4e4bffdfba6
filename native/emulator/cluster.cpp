// Runs the warps of a cluster in turns. Without clusters, each block is its own.
#include "emulator/context.hpp"

namespace gpuasm::emulator {
namespace {

constexpr u32 kTurn = 2048;  // instructions
// A longer loop is taken to do more than wait.
constexpr u32 kLongestPoll = 64;

Triple coordinates(u64 index, const Triple& shape) {
  return {u32(index % shape[0]), u32(index / shape[0] % shape[1]), u32(index / shape[0] / shape[1])};
}

Triple clusters_of(const Launch& launch) {
  return {launch.grid[0] / launch.cluster[0], launch.grid[1] / launch.cluster[1],
          launch.grid[2] / launch.cluster[2]};
}

void allocate(Context& context) {
  const Launch& launch = context.launch;
  context.blocks.resize(launch.cluster_size());
  for (u32 rank = 0; rank < context.blocks.size(); ++rank) {
    Block& block = context.blocks[rank];
    block.rank = rank;
    block.cluster = &context.blocks;
    block.shared.resize(launch.shared_end);
    block.warps.resize(launch.warps());
    for (u32 index = 0; index < launch.warps(); ++index) {
      Warp& warp = block.warps[index];
      warp.block = &block;
      warp.index = index;
      warp.number = rank * launch.warps() + index;
      warp.storage.reset(new char[launch.frame_size + sizeof(FrameHeader) + kAlignment]);
      warp.registers = aligned(warp.storage.get() + sizeof(FrameHeader));
      Frame{warp.registers}.header() = {context.code.constants()};
      std::memcpy(warp.registers, launch.registers.data(), launch.registers.size());
      warp.local.reset(new u8[size_t(launch.local_size) * launch.lanes]);
    }
  }
}

void start_warp(Context& context, Warp& warp, size_t cluster_warps) {
  const Launch& launch = context.launch;
  for (auto [start, end] : context.to_restore)
    std::memcpy(warp.registers + start, &launch.registers[start], end - start);
  u32 threads = launch.threads - warp.index * launch.lanes;
  warp.live = low_bits(launch.diverges ? std::min<u32>(threads, launch.lanes) : launch.lanes);
  warp.activate(warp.live);
  warp.parked.clear();
  warp.turns = warp.time = warp.votes = warp.voters = warp.local_low = warp.local_high = 0;
  warp.is_split = warp.has_fenced = false;
  warp.clock.reset(cluster_warps);
  warp.clock.counts[warp.number] = 1;
  warp.watch.reset();

  context.warp = &warp;
  context.instruction = &context.code.prologue();
  context.traced_lane = -1;
  context.instruction->run({warp.registers}, context, low_bits(launch.lanes));
  warp.next = context.code.target(context.instruction, launch.entry, launch.mode);
}

void start_cluster(Context& context, u64 index) {
  const Launch& launch = context.launch;
  if (context.blocks.empty()) allocate(context);
  size_t cluster_warps = context.blocks.size() * launch.warps();
  if (u32 version = context.code.written_version(); version != context.restore_version) {
    context.restore_version = version;
    context.to_restore = context.code.written();
  }
  context.signalled.reset(cluster_warps);
  context.pending.reset(cluster_warps);
  Triple cluster = coordinates(index, clusters_of(launch));
  for (Block& block : context.blocks) {
    Triple inside = coordinates(block.rank, launch.cluster);
    for (int axis = 0; axis < 3; ++axis) block.id[axis] = cluster[axis] * launch.cluster[axis] + inside[axis];
    block.live_warps = launch.warps();
    block.reset_barriers(cluster_warps);
    if (std::exchange(block.has_used_shared, false)) {
      fill_with_noise(block.shared.data(), block.shared.size(), 0);
      if (launch.finds_races) block.races.reset(block.shared.size(), cluster_warps);
    }
    block.tensor.clear();
    block.words.fill(0);
    for (Warp& warp : block.warps) start_warp(context, warp, cluster_warps);
  }
}

void observe(Context& context, const Instruction& instruction, u64 were_active) {
  Watch& watch = context.warp->watch;
  if (instruction.roles.is_watched || watch.has_begun()) watch.pass(instruction, context.lanes, context.code);
  if (context.traced_lane >= 0 && were_active >> context.traced_lane & 1)
    context.host.trace(instruction.address, context.lanes >> context.traced_lane & 1, context.written);
  context.written.clear();
}

// Runs up to `allowed` instructions of the current warp, and returns how many.
template <bool is_observed>
u32 interpret(Context& context, u32 allowed) {
  Warp& warp = *context.warp;
  Frame frame{warp.registers};
  const Instruction* instruction = warp.next;
  u64 all_lanes = low_bits(context.launch.lanes);
  Count* counts = context.counts.data();
  size_t counted = context.counts.size();
  u32 done = 0;
  while (done < allowed) {
    if (!is_observed && instruction->roles.is_watched) {
      warp.next = instruction;
      return done + interpret<true>(context, allowed - done);
    }
    ++done;
    if (__builtin_expect(instruction->number >= counted, false)) {
      context.counts.resize(counted = instruction->number + 64);
      counts = context.counts.data();
    }
    ++counts[instruction->number].executed;
    context.instruction = instruction;
    u64 were_active = warp.active;
    if (is_observed) context.lanes = were_active;
    instruction->run(frame, context, all_lanes);
    if (is_observed) observe(context, *instruction, were_active);
    if (!context.has_moved) {
      instruction = context.code.after(instruction);
      continue;
    }
    context.has_moved = false;
    if (!warp.active && !warp.resume()) return done;
    instruction = warp.next;
    if (context.yields) break;
  }
  warp.next = instruction;
  return done;
}

// Gives a warp one turn, and returns whether it could use it.
bool give_turn(Context& context, Warp& warp) {
  if (!warp.live || (!warp.active && !warp.resume())) return false;
  const Launch& launch = context.launch;
  context.warp = &warp;
  context.instruction = warp.next;
  context.has_moved = context.yields = false;
  bool is_traced = launch.traced && launch.traced->first == warp.block->id &&
                   launch.traced->second / launch.lanes == warp.index;
  context.traced_lane = is_traced ? int(launch.traced->second % launch.lanes) : -1;

  u32 allowed = context.allowance(kTurn);
  if (!allowed) throw Fault{"limit"};
  bool is_observed = is_traced || warp.watch.has_begun();
  u32 done = is_observed ? interpret<true>(context, allowed) : interpret<false>(context, allowed);
  context.executed += done;
  warp.time += done;
  if (!context.yields || done > kLongestPoll) context.pending.idle_polls = 0;
  warp.end_turn(context.yields);
  return true;
}

// Names the first lanes that wait, and any that wait somewhere else.
[[noreturn]] void report_deadlock(Context& context) {
  std::optional<Fault> fault;
  for (Block& block : context.blocks) {
    for (Warp& warp : block.warps) {
      for (const Parked& group : warp.parked) {
        if (!fault) {
          fault = Fault{group.reason == Parked::kBarrier ? "barrier" : "lanes", first_lane(group.lanes)};
          context.warp = &warp;
          context.instruction = group.last;
        } else if (!fault->other_address && group.last != context.instruction) {
          fault->other_address = group.last->address;
          fault->other_thread = warp.index * context.launch.lanes + first_lane(group.lanes);
        }
      }
    }
  }
  throw fault.value();
}

}  // namespace

u64 cluster_of(const Launch& launch, const Triple& block) {
  Triple shape = clusters_of(launch);
  u64 index = 0;
  for (int axis = 2; axis >= 0; --axis) index = index * shape[axis] + block[axis] / launch.cluster[axis];
  return index;
}

void run_cluster(Context& context, u64 index) {
  try {
    start_cluster(context, index);
    for (bool is_live = true; is_live;) {
      bool has_run = is_live = false;
      for (Block& block : context.blocks) {
        for (Warp& warp : block.warps) has_run |= give_turn(context, warp);
        is_live |= block.live_warps > 0;
      }
      if (is_live && !has_run) report_deadlock(context);
    }
  } catch (Fault& fault) {
    const Warp& warp = *context.warp;
    if (fault.lane < 0) fault.lane = warp.active ? first_lane(warp.active) : 0;
    fault.address = context.instruction->address;
    fault.block = warp.block->id;
    fault.thread = warp.index * context.launch.lanes + fault.lane;
    throw;
  }
}

}  // namespace gpuasm::emulator
