// Primitives that move values between lanes, or between lanes and uniform values.
#include <algorithm>

#include "emulator/lanewise.hpp"

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace gpuasm::emulator {
namespace {

// result, uniform word
struct Broadcast {
  static void run(const Op* op, Frame frame, Context&) {
    u32 word = *frame[op->at[1]];
    u32* result = frame.result(op->at[0]);
    std::fill_n(result, kChunk, word);
    if (op->lanes > kChunk) std::fill_n(result + kChunk, kChunk, word);
  }
};

// result (2), truth, lanes (2)
struct Ballot {
  static void run(const Op* op, Frame frame, Context&) {
    const u32* truth = frame[op->at[2]];
    *frame.result(op->at[0]) = chunk(truth) & *frame[op->at[3]];
    if (op->lanes > kChunk) *frame.result(op->at[1]) = chunk(truth + kChunk) & *frame[op->at[4]];
  }
  static u32 chunk(const u32* truth) {
    u32 bits = 0;
#if defined(__SSE2__)
    // Narrows the truth values to bytes, and gathers their signs. No compiler finds this by itself.
    auto four = [&](int lane) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(truth + lane)); };
    auto eight = [&](int lane) { return _mm_packs_epi32(four(lane), four(lane + 4)); };
    for (int lane = 0; lane < kChunk; lane += 16)
      bits |= u32(_mm_movemask_epi8(_mm_packs_epi16(eight(lane), eight(lane + 8)))) << lane;
#else
    for (int lane = 0; lane < kChunk; ++lane) bits |= truth[lane] & kLaneBits[lane];
#endif
    return bits;
  }
};

// result, lanes (2)
struct LanesOf {
  static void run(const Op* op, Frame frame, Context&) {
    chunk(frame.result(op->at[0]), *frame[op->at[1]]);
    if (op->lanes > kChunk) chunk(frame.result(op->at[0]) + kChunk, *frame[op->at[2]]);
  }
  static void chunk(u32* result, u32 bits) {
    for (int lane = 0; lane < kChunk; ++lane) result[lane] = bits & kLaneBits[lane] ? ~0u : 0;
  }
};

// result
struct LaneId {
  static void run(const Op* op, Frame frame, Context&) {
    u32* result = frame.result(op->at[0]);
    for (int start = 0, count = op->lanes; start < count; start += kChunk)
      for (int lane = 0; lane < kChunk; ++lane) result[start + lane] = start + lane;
  }
};

// result, value, source lane; the parameter is the warp's width
void shuffle(const Op* op, Frame frame, Context& context) {
  u32* result = frame.result(op->at[0]);
  const u32 *value = frame[op->at[1]], *source = frame[op->at[2]];
  u32 last = op->parameter[0] - 1;
  for (int lane = 0, count = op->lanes; lane < count; ++lane) result[lane] = value[source[lane] & last];
  proceed(op, frame, context);
}

// result, value, target lane, lanes (2)
void scatter(const Op* op, Frame frame, Context& context) {
  u32* result = frame.result(op->at[0]);
  const u32 *value = frame[op->at[1]], *target = frame[op->at[2]];
  std::fill_n(result, op->lanes, 0);
  for (u64 rest = frame.wide(op->at + 3); rest; rest &= rest - 1)
    result[target[first_lane(rest)] & (op->lanes - 1)] = value[first_lane(rest)];
  proceed(op, frame, context);
}

// result, value, lanes (2)
void first(const Op* op, Frame frame, Context& context) {
  u64 lanes = frame.wide(op->at + 2);
  *frame.result(op->at[0]) = frame[op->at[1]][lanes ? first_lane(lanes) : 0];
  proceed(op, frame, context);
}

// result (2), value, lanes (2)
void match(const Op* op, Frame frame, Context& context) {
  const u32* value = frame[op->at[2]];
  u64 lanes = frame.wide(op->at + 3);
  for (int lane = 0; lane < op->lanes; ++lane) {
    u64 same = 0;
    for (int other = 0; other < op->lanes; ++other) same |= u64(value[other] == value[lane]) << other;
    frame.result(op->at[0])[lane] = u32(same & lanes);
    frame.result(op->at[1])[lane] = u32((same & lanes) >> 32);
  }
  proceed(op, frame, context);
}

}  // namespace

std::vector<Primitive> lane_primitives() {
  return {
      vectorised<Broadcast>("broadcast"),
      vectorised<Ballot>("ballot"),
      vectorised<LanesOf>("lanes_of"),
      vectorised<LaneId>("lane_id"),
      plain("shuffle", shuffle),
      plain("scatter", scatter),
      plain("first", first),
      plain("match", match),
  };
}

}  // namespace gpuasm::emulator
