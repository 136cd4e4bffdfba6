// Phased barriers, which lie in shared memory and count arrivals and bytes. Each lane gives an address.
//
// Work signals one as late as can be: when one warp has tested it twice in vain, or later work is waited for.
#include "emulator/access.hpp"
#include "emulator/call.hpp"

namespace gpuasm::emulator {
namespace {

constexpr u32 kBytes = sizeof(u64);
constexpr int kPhaseBit = 63;

// To the search for races, every use of a barrier is a read of what set it up.
u64 read_state(Context& context, int lane, u32 address) {
  u64 state;
  Access(context, kShared, kBytes, kBytes, Touch::kRead)
      .move_one(lane, address, reinterpret_cast<u8*>(&state));
  return state;
}

// For an address that has been checked.
u8* state_at(Context& context, u32 address) {
  return &context.blocks[address >> kRankShift].shared[address & low_bits(kRankShift)];
}

u64 peek_state(Context& context, u32 address) {
  u64 state;
  std::memcpy(&state, state_at(context, address), kBytes);
  return state;
}

// The next state. `bytes` more are expected, or fewer if that is negative.
u64 count(Context& context, u32 address, BarrierFormat format, u64 state, u32 arrivals, u32 bytes) {
  u32 missing = format.missing.get(state);
  if (arrivals > missing && context.launch.finds_hazards) throw Fault{"surplus", -1, address, kShared};
  format.missing.set(state, missing - arrivals);
  format.bytes.set(state, format.bytes.get(state) + bytes);
  context.pending.idle_polls = 0;
  if (format.missing.get(state) || format.bytes.get(state)) return state;
  Pending::Phases& phases = context.pending.barriers[address];
  phases.passed = phases.gathered;
  phases.waiting.clear();
  format.missing.set(state, format.expected.get(state));
  return state ^ lane_bit(kPhaseBit);
}

struct Arrival {
  BarrierFormat format;
  u32 leaves;
};

// address, arrivals, bytes; gives the old state (2)
void arrive_at_phase(const Call& call, const Arrival& how) {
  Context& context = call.context;
  for (u64 rest = call.lanes; rest; rest &= rest - 1) {
    int lane = first_lane(rest);
    u32 address = call.word(0, lane), arrivals = call.word(1, lane);
    // With every arrival in, this one can only be meant for the next phase.
    if (!how.format.missing.get(read_state(context, lane, address))) context.pending.hasten(context, address);
    u64 state = peek_state(context, address);
    call.result(0, lane) = u32(state);
    call.result(1, lane) = u32(state >> 32);
    if (how.leaves) how.format.expected.set(state, how.format.expected.get(state) - arrivals);
    context.pending.barriers[address].gathered.learn(context.warp->clock);
    state = count(context, address, how.format, state, arrivals, call.word(2, lane));
    std::memcpy(state_at(context, address), &state, kBytes);
  }
  ++context.warp->clock.counts[context.warp->number];
  context.warp->has_fenced = false;
}

// address, the parity of a phase; gives whether that phase is over
void test_phase(const Call& call, const u32&) {
  Context& context = call.context;
  std::fill_n(call.results, call.width, 0);
  for (u64 rest = call.lanes; rest;) {
    int first = first_lane(rest);
    u32 address = call.word(0, first);
    u32 phase = u32(read_state(context, first, address) >> kPhaseBit);
    bool any_passes = false, any_fails = false;
    for (int lane = first; lane < call.width; ++lane) {
      if (!(rest >> lane & 1) || call.word(0, lane) != address) continue;
      bool is_over = phase != call.word(1, lane);
      call.result(0, lane) = is_over;
      (is_over ? any_passes : any_fails) = true;
      rest &= ~lane_bit(lane);
    }
    Pending::Phases& phases = context.pending.barriers[address];
    if (any_passes) context.warp->clock.learn(phases.passed);
    if (any_fails && !phases.waiting.insert(context.warp->number).second)
      context.pending.hasten(context, address);
  }
}

// address
void notice_phase(const Call& call, const u32&) {
  Pending& pending = call.context.pending;
  for (u64 rest = call.lanes; rest; rest &= rest - 1) {
    auto found = pending.barriers.find(call.word(0, first_lane(rest)));
    if (found == pending.barriers.end()) continue;
    pending.hasten(call.context, found->first);
    call.context.warp->clock.learn(found->second.passed);
  }
}

// address
void forget_phases(const Call& call, const u32&) {
  Pending& pending = call.context.pending;
  for (u64 rest = call.lanes; rest; rest &= rest - 1) {
    u32 address = call.word(0, first_lane(rest));
    auto is_for_it = [&](const Signal& signal) { return signal.address == address; };
    pending.signals.erase(std::remove_if(pending.signals.begin(), pending.signals.end(), is_for_it),
                          pending.signals.end());
    pending.barriers.erase(address);
  }
}

struct Promise {
  BarrierFormat format;
  u32 queue, arrivals, bytes, ranks;
};

// address
void signal_later(const Call& call, const Promise& promise) {
  if (!call.lanes) return;
  Context& context = call.context;
  Pending& pending = context.pending;
  Mark after = pending.issued(context, promise.queue);
  Clock clock;
  context.warp->publish(clock);
  clock.counts[after.queue] = after.count;
  for (u64 rest = call.lanes; rest; rest &= rest - 1) {
    int lane = first_lane(rest);
    each_block(call.word(0, lane), promise.ranks, [&](u32 address) {
      read_state(context, lane, address);
      pending.barriers[address];
      pending.signals.push_back({after, address, promise.format, promise.arrivals, promise.bytes, clock});
    });
  }
}

}  // namespace

void Pending::deliver(Context& context, const Signal& signal) {
  barriers[signal.address].gathered.learn(signal.clock);
  u64 state = peek_state(context, signal.address);
  state = count(context, signal.address, signal.format, state, signal.arrivals, -signal.bytes);
  std::memcpy(state_at(context, signal.address), &state, kBytes);
}

void Pending::hasten(Context& context, u32 address) {
  u64 phase = peek_state(context, address) >> kPhaseBit;
  while (peek_state(context, address) >> kPhaseBit == phase) {
    auto is_for_it = [&](const Signal& signal) { return signal.address == address; };
    auto oldest = std::find_if(signals.begin(), signals.end(), is_for_it);
    if (oldest == signals.end()) return;
    complete(context, oldest->after, oldest - signals.begin() + 1);
  }
}

std::vector<Primitive> phase_primitives() {
  return {called<arrive_at_phase>("arrive_at_phase"), called<test_phase>("test_phase"),
          called<notice_phase>("notice_phase"), called<forget_phases>("forget_phases"),
          called<signal_later>("signal_later")};
}

}  // namespace gpuasm::emulator
