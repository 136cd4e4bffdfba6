// Primitives that decide what runs next. Their first two operands are the lanes that they apply to.
#include "emulator/context.hpp"

namespace gpuasm::emulator {
namespace {

u64 lanes_of(const Op* op, Frame frame, const Context& context) {
  return frame.wide(op->at) & context.warp->active;
}

// Lets the lanes that are still active go on to the next instruction.
void fall_through(Context& context) {
  if (context.warp->active) context.warp->next = context.code.after(context.instruction);
  context.has_moved = true;
}

// Ends the instruction if no lane is on.
void guard(const Op* op, Frame frame, Context& context) {
  context.lanes = frame.wide(op->at);
  if (context.lanes) proceed(op, frame, context);
}

// lanes, target (2)
void jump(const Op* op, Frame frame, Context& context) {
  Warp& warp = *context.warp;
  const Instruction* from = op->instruction;
  u64 lanes = lanes_of(op, frame, context);
  if (!lanes) return proceed(op, frame, context);
  context.enter(op);
  while (lanes) {
    u64 address = frame.wide(op->at + 2, op->lanes == 1 ? 0 : first_lane(lanes));
    u64 together = lanes;
    for (int lane = 0; op->lanes > 1 && lane < op->lanes; ++lane)
      if (frame.wide(op->at + 2, lane) != address) together &= ~lane_bit(lane);
    const Instruction* target = context.code.target(from, address, from->mode);
    if (together == warp.active) {
      warp.next = target;
      context.has_moved = true;
      return;
    }
    warp.park({target, from, together});
    lanes &= ~together;
  }
  fall_through(context);
}

void end_threads(const Op* op, Frame frame, Context& context) {
  u64 lanes = lanes_of(op, frame, context);
  if (!lanes) return proceed(op, frame, context);
  context.enter(op);
  context.warp->exit(lanes);
  fall_through(context);
}

// lanes, the register that names whom each waits for; the parameter is whether they may give up
void converge(const Op* op, Frame frame, Context& context) {
  Warp& warp = *context.warp;
  u64 lanes = lanes_of(op, frame, context);
  if (!lanes || lanes == warp.live) return proceed(op, frame, context);
  const u32* awaited = frame[op->at[2]];
  Parked::Reason reason = op->parameter[0] ? Parked::kRejoin : Parked::kMeet;
  while (lanes) {
    u64 alike = 0;
    for (u64 rest = lanes; rest; rest &= rest - 1)
      if (awaited[first_lane(rest)] == awaited[first_lane(lanes)]) alike |= rest & -rest;
    warp.park({context.code.after(context.instruction), context.instruction, alike, reason, op->at[2]});
    lanes &= ~alike;
  }
  fall_through(context);
}

// lanes, barrier, warps expected, the lanes that vote yes (2)
void arrive(const Op* op, Frame frame, Context& context) {
  if (u64 lanes = lanes_of(op, frame, context)) {
    u32 number = *frame[op->at[2]] % kBarriers;
    context.warp->block->arrive(*context.warp, number, lanes, *frame[op->at[3]],
                                frame.wide(op->at + 4) & lanes);
  }
  proceed(op, frame, context);
}

// lanes, barrier
void wait(const Op* op, Frame frame, Context& context) {
  u64 lanes = lanes_of(op, frame, context);
  if (!lanes) return proceed(op, frame, context);
  Warp& warp = *context.warp;
  u32 number = *frame[op->at[2]] % kBarriers;
  warp.park(
      {context.code.after(context.instruction), context.instruction, lanes, Parked::kBarrier, i32(number)});
  fall_through(context);
}

void yield(const Op* op, Frame frame, Context& context) {
  if (lanes_of(op, frame, context)) {
    context.yields = true;
    fall_through(context);
  }
  proceed(op, frame, context);
}

// lanes, mode
void set_mode(const Op* op, Frame frame, Context& context) {
  if (!lanes_of(op, frame, context)) return proceed(op, frame, context);
  const Instruction* from = context.instruction;
  context.warp->next = context.code.target(from, from->address + from->size, *frame[op->at[2]]);
  context.has_moved = true;
}

// lanes; the parameter is the number of a message
void fail(const Op* op, Frame frame, Context& context) {
  u64 lanes = lanes_of(op, frame, context);
  if (!lanes) return proceed(op, frame, context);
  context.enter(op);
  throw Fault{"described", first_lane(lanes), op->parameter[0]};
}

// These three end a stretch.
void leave(const Op* op, Frame, Context& context) { context.enter(op); }

void leave_if_any(const Op* op, Frame frame, Context& context) {
  if (!lanes_of(op, frame, context)) return proceed(op, frame, context);
  context.enter(op);
}

void leave_unless_all(const Op* op, Frame frame, Context& context) {
  if (frame.wide(op->at) == low_bits(op->lanes)) return proceed(op, frame, context);
  context.enter(op);
}

u64 state_of(Context& context, State state) {
  Warp& warp = *context.warp;
  switch (state) {
    case kBlockX:
    case kBlockY:
    case kBlockZ:
      return warp.block->id[state];
    case kWarp:
      return warp.index;
    case kLive:
      return warp.live;
    case kClock:
      return ++warp.time;
    case kVotes:
      return warp.votes;
    case kVoters:
      return warp.voters;
    case kRank:
      return warp.block->rank;
    case kClusterSize:
      return context.blocks.size();
  }
  return 0;
}

// result (2); the parameter says what to read
void read_state(const Op* op, Frame frame, Context& context) {
  frame.set_wide(op->at, state_of(context, State(op->parameter[0])));
  proceed(op, frame, context);
}

}  // namespace

std::vector<Primitive> control_primitives() {
  return {
      plain("guard", guard),
      plain("jump", jump),
      plain("exit", end_threads),
      plain("converge", converge),
      plain("arrive", arrive),
      plain("wait", wait),
      plain("yield", yield),
      plain("fail", fail),
      plain("set_mode", set_mode),
      plain("state", read_state),
      plain("leave", leave),
      plain("leave_if_any", leave_if_any),
      plain("leave_unless_all", leave_unless_all),
  };
}

}  // namespace gpuasm::emulator
