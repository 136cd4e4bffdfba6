// Runs the warps of a cluster in turns. Without clusters, each block is its own.
#include "emulator/context.hpp"

namespace gpuasm::emulator {
namespace {

constexpr u32 kTurn = 2048;  // instructions
// A worker asks for this many at a time, and so soon hears that it should stop or that its turn has come.
constexpr u32 kGrant = 2 * kTurn;
// A longer loop is taken to do more than wait.
constexpr u32 kLongestPoll = 64;
constexpr size_t kPageBytes = 4096;

Triple coordinates(u64 index, const Triple& shape) {
  if (index < shape[0]) return {u32(index), 0, 0};  // which saves slow divisions
  return {u32(index % shape[0]), u32(index / shape[0] % shape[1]), u32(index / shape[0] / shape[1])};
}

Triple clusters_of(const Launch& launch) {
  if (launch.cluster_size() == 1) return launch.grid;
  return {launch.grid[0] / launch.cluster[0], launch.grid[1] / launch.cluster[1],
          launch.grid[2] / launch.cluster[2]};
}

// Warps use the same offsets in their frames. Each frame starts elsewhere in a page, or they would all
// compete for the same few sets of the host's cache.
char* staggered(char* storage, u32 number) {
  constexpr size_t kStep = 9 * kAlignment;
  char* page = storage + -reinterpret_cast<uintptr_t>(storage) % kPageBytes;
  return page + number * kStep % kPageBytes;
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
      warp.storage.reset(new char[launch.frame_size + sizeof(FrameHeader) + 2 * kPageBytes]);
      warp.registers = staggered(warp.storage.get() + sizeof(FrameHeader), warp.number);
      Frame{warp.registers}.set_constants(context.code.constants());
      std::memcpy(warp.registers, launch.registers.data(), launch.registers.size());
      warp.local.reset(new u8[size_t(launch.local_size) * launch.lanes]);
    }
  }
}

void start_warp(Context& context, Warp& warp, size_t cluster_warps) {
  const Launch& launch = context.launch;
  if (!std::exchange(warp.is_as_new, false))
    for (auto [start, end] : context.to_restore)
      std::memcpy(warp.registers + start, &launch.registers[start], end - start);
  warp.live = launch.live_lanes(warp.index);
  warp.activate(warp.live);
  warp.parked.clear();
  warp.turns = warp.time = warp.votes = warp.voters = warp.local_low = warp.local_high = 0;
  warp.is_split = warp.has_fenced = false;
  warp.clock.reset(cluster_warps);
  warp.clock.counts[warp.number] = 1;
  if (warp.watch.has_begun()) warp.watch.reset();

  warp.next = &context.code.prologue();
  if (context.code.may_defer_prologue()) return;
  context.warp = &warp;
  context.instruction = &context.code.prologue();
  context.traced_lane = -1;
  context.instruction->run({warp.registers}, context);
  warp.next = context.code.after(context.instruction);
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

void run_instruction(Context& context, const Instruction& instruction) {
  context.instruction = &instruction;
  ++context.count().executed;
  instruction.run({context.warp->registers}, context);
}

// Returns how many instructions ran.
inline u32 run_stretch(Context& context, const Stretch& stretch) {
  stretch.ops[0].run(stretch.ops.data(), {context.warp->registers}, context);
  size_t end = stretch.first_end + context.position;
  if (end >= context.ends.size()) context.ends.resize(end + 1);
  ++context.ends[end];
  return context.position;
}

// Sets `warp.next` after an instruction, and returns whether the turn goes on.
inline bool advance(Context& context, Warp& warp) {
  if (!context.has_moved) {
    warp.next = context.code.after(context.instruction);
    return true;
  }
  context.has_moved = false;
  return warp.live && (warp.active || warp.resume()) && !context.yields;
}

// Runs up to `allowed` instructions of the current warp one by one, for a trace or to follow a suspect.
// Returns how many.
u32 interpret_observed(Context& context, u32 allowed) {
  Warp& warp = *context.warp;
  u32 done = 0;
  while (done < allowed) {
    const Instruction& instruction = *warp.next;
    u64 were_active = context.lanes = warp.active;
    run_instruction(context, instruction);
    observe(context, instruction, were_active);
    ++done;
    if (!advance(context, warp)) break;
  }
  return done;
}

// Runs the prologue, with the stretch that follows it if there is one. Returns how many instructions ran.
u32 begin(Context& context, Warp& warp, u32 allowed) {
  const Instruction& prologue = context.code.prologue();
  Head& head = context.code.start_of(warp.index);
  const Stretch* stretch = head.stretch.load(std::memory_order_acquire);
  if (!stretch) stretch = context.code.warm(context, head, prologue, {std::nullopt, warp.index});
  size_t length = stretch ? stretch->instructions.size() : 0;
  u32 done = length && length <= allowed ? run_stretch(context, *stretch) : 0;
  if (!done) prologue.run({warp.registers}, context);  // there was no stretch, or it has started over
  warp.is_as_new = done && !warp.live && !stretch->writes_registers;
  return done;
}

// The stretch for a warp's next instruction, if there is one. One is made only `at_a_seam`: where the warp
// has not just run the instruction before, which a stretch could have started with.
const Stretch* stretch_for(Context& context, const Warp& warp, bool at_a_seam) {
  const Instruction& first = *warp.next;
  u64 lanes;
  std::memcpy(&lanes, warp.registers + first.mask, sizeof lanes);
  bool has_all = !(~lanes & low_bits(context.launch.lanes));
  // A branch, which is predicted, and not an index, which would have to wait for the lanes.
  const Stretch* stretch = first.heads[true].stretch.load(std::memory_order_acquire);
  if (!has_all) stretch = first.heads[false].stretch.load(std::memory_order_acquire);
  if (stretch || !at_a_seam || !first.fits_a_stretch) return stretch;
  Premises premises{has_all ? std::optional(first.mask) : std::nullopt, std::nullopt};
  return context.code.warm(context, first.heads[has_all], first, premises);
}

// Runs up to `allowed` instructions of the current warp, and returns how many.
u32 interpret(Context& context, u32 allowed) {
  Warp& warp = *context.warp;
  u32 done = 0;
  if (warp.next == &context.code.prologue()) {
    done = begin(context, warp, allowed);
    if (!advance(context, warp)) return done;
  }
  for (bool at_a_seam = true; done < allowed;) {
    const Instruction& next = *warp.next;
    const Stretch* stretch = stretch_for(context, warp, at_a_seam);
    if (stretch && stretch->instructions.size() <= allowed - done) {
      done += run_stretch(context, *stretch);
      at_a_seam = true;
    } else if (next.roles.is_watched) {
      return done + interpret_observed(context, allowed - done);
    } else {
      run_instruction(context, next);
      ++done;
      at_a_seam = context.has_moved || !next.fits_a_stretch;
    }
    if (!advance(context, warp)) break;
  }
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

  if (context.granted - context.executed < kTurn) context.ask_for(kGrant);
  u32 allowed = std::min<u64>(kTurn, context.granted - context.executed);
  if (!allowed) throw Fault{"limit"};
  bool is_observed = is_traced || warp.watch.has_begun();
  u32 done = is_observed ? interpret_observed(context, allowed) : interpret(context, allowed);
  context.executed += done;
  warp.time += done;
  if (!context.yields || done > kLongestPoll) context.pending.idle_polls = 0;
  if (!warp.parked.empty()) warp.end_turn(context.yields);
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
