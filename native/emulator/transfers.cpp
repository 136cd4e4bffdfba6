// Loads, stores, atomics and fences.
//
// Operands are the lanes (2), the address (2) and up to four words of data. Parameters are the space, the
// size and the alignment. In a stretch, a load or a store may have indices in place of addresses: its last
// operands are then a uniform base (2), and its last parameters true and how far the indices are shifted.
#include "emulator/access.hpp"
#include "emulator/lanewise.hpp"

namespace gpuasm::emulator {
namespace {

constexpr int kData = 4, kBase = 8, kMostBytes = 16;

// Where the lanes of an op point.
struct Addresses {
  Addresses(const Op* op, Frame frame, bool has_indices) : low(frame[op->at[2]]), high(frame[op->at[3]]) {
    if (!has_indices) return;
    base = frame.wide(op->at + kBase);
    shift = op->parameter[4];
  }
  // Of a load or a store.
  Addresses(const Op* op, Frame frame) : Addresses(op, frame, op->parameter[3]) {}

  u64 operator[](int lane) const { return base + ((low[lane] | u64(high[lane]) << 32) << shift); }

  // Whether each is `bytes` above the one before.
  template <int lanes>
  bool are_apart_by(u32 bytes) const {
    u32 step = bytes >> shift, strays = 0;
    if (low[lanes - 1] != u64(low[0]) + step * (lanes - 1)) return false;
#pragma GCC unroll 1  // or it is unrolled before it can be vectorised
    for (int lane = 0; lane < lanes; ++lane)
      strays |= (low[lane] ^ (low[0] + step * lane)) | (high[lane] ^ high[0]);
    return !strays;
  }

  const u32 *low, *high;
  u64 base = 0;
  u32 shift = 0;
};

// The addresses and the bytes of each lane, as `Access` takes them.
struct Transfer {
  Transfer(const Op* op, Frame frame, Context& context, Touch::Kind kind, Addresses given)
      : op(op),
        frame(frame),
        size(op->parameter[1]),
        access(context, Space(op->parameter[0]), size, op->parameter[2], kind) {
    for (int lane = 0, count = op->lanes; lane < count; ++lane) addresses[lane] = given[lane];
  }

  void pack(int first_operand) {
    int count = op->lanes;
    if (size == 4) return void(std::memcpy(data, frame[op->at[first_operand]], 4 * count));
    for (u32 offset = 0, stride = size; offset < stride; offset += 4) {
      const u32* words = frame[op->at[first_operand + offset / 4]];
      // A lane's spare bytes, if it has under four, are overwritten by the next lane's.
      for (int lane = 0; lane < count; ++lane) std::memcpy(data + lane * stride + offset, words + lane, 4);
    }
  }

  void unpack(u64 lanes) const {
    if (size == 4 && lanes == low_bits(op->lanes))
      return void(std::memcpy(frame.result(op->at[kData]), data, 4 * op->lanes));
    u32 kept = u32(low_bits(8 * std::min(size, 4u)));
    for (u32 offset = 0, stride = size; offset < stride; offset += 4) {
      u32* words = frame.result(op->at[kData + offset / 4]);
      for (u64 rest = lanes; rest; rest &= rest - 1) {
        int lane = first_lane(rest);
        u32 word;
        std::memcpy(&word, data + lane * stride + offset, 4);
        words[lane] = word & kept;
      }
    }
  }

  // So that nothing of an earlier block shows in the lanes that are off.
  void clear_results() const {
    for (u32 offset = 0; offset < size; offset += 4)
      std::fill_n(frame.result(op->at[kData + offset / 4]), op->lanes, 0);
  }

  const Op* op;
  Frame frame;
  u32 size;
  Access access;
  u64 addresses[kMostLanes];
  u8 data[kMostLanes * kMostBytes];
};

// The first write after a fence is taken to be the flag that announces the writes before it.
Touch::Kind kind_of_write(const Context& context, Touch::Kind usual) {
  return context.warp->has_fenced ? Touch::kSignal : usual;
}

__attribute__((noinline)) void load_lanes(const Op* op, Frame frame, Context& context) {
  u64 lanes = frame.wide(op->at);
  Transfer transfer(op, frame, context, Touch::kRead, {op, frame});
  transfer.access.move(lanes, transfer.addresses, transfer.data);
  if (context.launch.profiles) transfer.access.profile(lanes, transfer.addresses);
  if (lanes != low_bits(op->lanes)) transfer.clear_results();
  transfer.unpack(lanes);
}

__attribute__((noinline)) void load_once(const Op* op, Frame frame, Context& context) {
  context.enter(op);
  u32 words[kMostBytes / 4] = {}, size = op->parameter[1];
  if (u64 lanes = frame.wide(op->at)) {
    u64 address = frame.wide(op->at + 2);
    Access access(context, Space(op->parameter[0]), size, op->parameter[2], Touch::kRead);
    access.move_one(first_lane(lanes), address, reinterpret_cast<u8*>(words));
    if (context.launch.profiles) access.profile(1, &address);
  }
  for (u32 offset = 0; offset < size; offset += 4)
    *frame.result(op->at[kData + offset / 4]) = words[offset / 4];
}

__attribute__((noinline)) void store_lanes(const Op* op, Frame frame, Context& context) {
  u64 lanes = frame.wide(op->at);
  if (!lanes) return;
  Transfer transfer(op, frame, context, kind_of_write(context, Touch::kWrite), {op, frame});
  transfer.pack(kData);
  transfer.access.move(lanes, transfer.addresses, transfer.data);
  if (context.launch.profiles) transfer.access.profile(lanes, transfer.addresses);
  context.warp->has_fenced = false;
}

// Whether all lanes are on, and each one's address is `step` above that of the lane before.
bool is_regular(const Op* op, Frame frame, const Context& context, u32 step) {
  if (frame.wide(op->at) != low_bits(op->lanes) || context.launch.profiles) return false;
  Addresses addresses(op, frame);
  return op->lanes == kChunk ? addresses.are_apart_by<kChunk>(step)
                             : addresses.are_apart_by<kMostLanes>(step);
}

Access access_of(const Op* op, Context& context, Touch::Kind kind) {
  return {context, Space(op->parameter[0]), op->parameter[1], op->parameter[2], kind};
}

// Moves `words` words for each lane, where the lanes' addresses follow each other.
template <int words, bool writes>
void move_row(const Op* op, Frame frame, Access& access) {
  u64 address = Addresses(op, frame)[0];
  if constexpr (words == 1) {
    access.move_run(0, op->lanes, address, reinterpret_cast<u8*>(frame[op->at[kData]]));
  } else {
    u32 row[kMostLanes][words], *slots[words];
    for (int word = 0; word < words; ++word) slots[word] = frame[op->at[kData + word]];
    if (!writes) access.move_run(0, op->lanes, address, reinterpret_cast<u8*>(row));
    for (int start = 0, count = op->lanes; start < count; start += kChunk) {
#pragma GCC ivdep
      for (int lane = start; lane < start + kChunk; ++lane)
        for (int word = 0; word < words; ++word)
          writes ? row[lane][word] = slots[word][lane] : slots[word][lane] = row[lane][word];
    }
    if (writes) access.move_run(0, op->lanes, address, reinterpret_cast<u8*>(row));
  }
}

// False if the lanes make no such row.
template <bool writes>
bool try_row(const Op* op, Frame frame, const Context& context, Access& access) {
  u32 size = op->parameter[1];
  if ((size != 4 && size != 8 && size != 16) || !access.allows_runs() ||
      !is_regular(op, frame, context, size))
    return false;
  if (size == 4) move_row<1, writes>(op, frame, access);
  if (size == 8) move_row<2, writes>(op, frame, access);
  if (size == 16) move_row<4, writes>(op, frame, access);
  return true;
}

// Most warps move a row, or all read one place. Neither needs a look at each lane.
struct Load {
  static void run(const Op* op, Frame frame, Context& context) {
    context.enter(op);
    Access access = access_of(op, context, Touch::kRead);
    if (try_row<false>(op, frame, context, access)) return;
    if (!access.is_shareable() || !is_regular(op, frame, context, 0)) return load_lanes(op, frame, context);
    u32 words[kMostBytes / 4] = {};
    access.move_one(0, Addresses(op, frame)[0], reinterpret_cast<u8*>(words));
    for (u32 word = 0; word * 4 < op->parameter[1]; ++word)
      for (int start = 0; start < op->lanes; start += kChunk)
        std::fill_n(frame.result(op->at[kData + word]) + start, kChunk, words[word]);
  }
};

struct Store {
  static void run(const Op* op, Frame frame, Context& context) {
    context.enter(op);
    Access access = access_of(op, context, kind_of_write(context, Touch::kWrite));
    if (!try_row<true>(op, frame, context, access)) return store_lanes(op, frame, context);
    context.warp->has_fenced = false;
  }
};

// The commonest access of all is a row of words in global memory that only needs to be copied.
template <bool writes>
struct GlobalRow {
  static bool run(const Op* op, Frame frame, Context& context) {
    u32 space = op->parameter[0], size = op->parameter[1], alignment = op->parameter[2];
    if (space != kGlobal || size != 4 || alignment > 4 || context.launch.profiles) return false;
    return op->lanes == kChunk ? move<kChunk>(op, frame, context) : move<kMostLanes>(op, frame, context);
  }

  template <int lanes>
  static bool move(const Op* op, Frame frame, Context& context) {
    Addresses addresses(op, frame);
    u64 address = addresses[0];
    if (frame.wide(op->at) != low_bits(lanes) || address % 4 || !addresses.are_apart_by<lanes>(4))
      return false;
    context.enter(op);
    u8* memory = unwatched_bytes(context, address, 4 * lanes, writes);
    if (!memory) return false;
    prefetch_after(memory, 4 * lanes);
    u32* words = frame[op->at[kData]];
    // A loop, because it is as wide as the ops that made the words or will read them, and `memcpy` is not.
#pragma GCC ivdep
    for (int lane = 0; lane < lanes; ++lane)
      writes ? std::memcpy(memory + 4 * lane, words + lane, 4)
             : std::memcpy(words + lane, memory + 4 * lane, 4);
    if (writes) context.warp->has_fenced = false;
    return true;
  }
};

// An atomic is a loop: `atomic` loads for some lanes, other ops compute what to store, and `atomic_end`
// stores it. Lanes with the same address take separate rounds, the lowest first.
// Its operands end with the lanes of this round (2), so that it has room for two words of data.
constexpr int kRound = 8;

__attribute__((noinline)) void start_round(const Op* op, Frame frame, Context& context, u64 left,
                                           bool is_first) {
  Transfer transfer(op, frame, context, Touch::kAtomic, {op, frame, false});
  u64 round = 0;
  for (u64 rest = left; rest; rest &= rest - 1) {
    bool is_free = true;
    for (u64 taken = round; taken && is_free; taken &= taken - 1)
      is_free = transfer.addresses[first_lane(taken)] != transfer.addresses[first_lane(rest)];
    if (is_free) round |= rest & -rest;
  }
  if (is_first) transfer.clear_results();
  transfer.access.is_peek = true;
  transfer.access.move(round, transfer.addresses, transfer.data);
  if (is_first && context.launch.profiles) transfer.access.profile(left, transfer.addresses);
  transfer.unpack(round);
  frame.set_wide(op->at + kRound, round);
  frame.set_wide(op->at + kRound - 2, left & ~round);
}

__attribute__((noinline)) void end_round(const Op* op, Frame frame, Context& context) {
  Transfer transfer(op, frame, context,
                    kind_of_write(context, op->parameter[4] ? Touch::kSignal : Touch::kAtomic),
                    {op, frame, false});
  transfer.pack(kData);
  transfer.access.move(frame.wide(op->at + kRound), transfer.addresses, transfer.data);
}

// Atomics order warps, as locks and counters need. All atomics of a cluster count as one for that.
void atomic(const Op* op, Frame frame, Context& context) {
  start_round(op, frame, context, frame.wide(op->at), true);
  proceed(op, frame, context);
}

// The last parameters are the number of ops back to `atomic`, and whether others may poll for it.
void atomic_end(const Op* op, Frame frame, Context& context) {
  end_round(op, frame, context);
  const Op* start = op - op->parameter[3];
  if (u64 left = frame.wide(op->at + kRound - 2)) {
    start_round(start, frame, context, left, false);
    return proceed(start, frame, context);
  }
  Warp& warp = *context.warp;
  if (frame.wide(op->at)) {
    warp.has_fenced = false;
    warp.clock.learn(context.signalled);
    warp.publish(context.signalled);
  }
  proceed(op, frame, context);
}

void fence(const Op* op, Frame frame, Context& context) {
  if (frame.wide(op->at)) {
    context.warp->publish(context.signalled);
    context.warp->has_fenced = true;
  }
  proceed(op, frame, context);
}

// The work is in a function of its own, so that its arrays are gone before the next op runs.
template <Handler work>
void then_proceed(const Op* op, Frame frame, Context& context) {
  work(op, frame, context);
  proceed(op, frame, context);
}

}  // namespace

std::vector<Primitive> memory_primitives() {
  return {vectorised<GlobalRow<false>, Load>("load", then_proceed<load_once>),
          vectorised<GlobalRow<true>, Store>("store"), plain("atomic", atomic),
          plain("atomic_end", atomic_end), plain("fence", fence)};
}

}  // namespace gpuasm::emulator
