// Makes a primitive of a function on one lane's values, compiled for each set of vector instructions.
#pragma once

#include <array>
#include <type_traits>
#include <utility>

#include "emulator/op.hpp"

#if defined(__x86_64__)
#define GPUASM_AVX2 __attribute__((flatten, noinline, target("avx2,fma,bmi,bmi2,popcnt")))
#define GPUASM_AVX512               \
  __attribute__((flatten, noinline, \
                 target("avx512f,avx512dq,avx512bw,avx512vl,avx512cd,avx2,fma,bmi,bmi2,popcnt")))
#else
#define GPUASM_AVX2
#define GPUASM_AVX512
#endif

namespace gpuasm::emulator {

// Loops have this fixed length, so that they become a few vector instructions. A wider warp takes two turns.
constexpr int kChunk = 32;

// Each lane's bit in a chunk's mask. Loops that look it up vectorise better than those that shift.
constexpr std::array<u32, kChunk> kLaneBits = [] {
  std::array<u32, kChunk> bits{};
  for (int lane = 0; lane < kChunk; ++lane) bits[lane] = u32(1) << lane;
  return bits;
}();

// `Work::run(op, frame, context)` as handlers.
template <class Work>
struct Compiled {
  __attribute__((noinline)) static void baseline(const Op* op, Frame frame, Context& context) {
    Work::run(op, frame, context);
    proceed(op, frame, context);
  }
  GPUASM_AVX2 static void avx2(const Op* op, Frame frame, Context& context) {
    Work::run(op, frame, context);
    proceed(op, frame, context);
  }
  GPUASM_AVX512 static void avx512(const Op* op, Frame frame, Context& context) {
    Work::run(op, frame, context);
    proceed(op, frame, context);
  }
};

template <class Work>
Primitive vectorised(const char* name, Handler uniform = nullptr) {
  return {name, uniform, {Compiled<Work>::baseline, Compiled<Work>::avx2, Compiled<Work>::avx512}};
}

// The same for work that is mostly simple. `Quick::run` does it then, and else returns false. Apart from the
// rest, it needs no stack.
template <class Quick, class Work>
struct QuickOr {
  __attribute__((flatten)) static void baseline(const Op* op, Frame frame, Context& context) {
    Quick::run(op, frame, context) ? proceed(op, frame, context)
                                   : Compiled<Work>::baseline(op, frame, context);
  }
  GPUASM_AVX2 static void avx2(const Op* op, Frame frame, Context& context) {
    Quick::run(op, frame, context) ? proceed(op, frame, context) : Compiled<Work>::avx2(op, frame, context);
  }
  GPUASM_AVX512 static void avx512(const Op* op, Frame frame, Context& context) {
    Quick::run(op, frame, context) ? proceed(op, frame, context) : Compiled<Work>::avx512(op, frame, context);
  }
};

template <class Quick, class Work>
Primitive vectorised(const char* name, Handler uniform = nullptr) {
  using Both = QuickOr<Quick, Work>;
  return {name, uniform, {Both::baseline, Both::avx2, Both::avx512}};
}

// A 64-bit integer as its slots hold it. Arithmetic on the halves saves shuffling them into one vector.
struct Halves {
  u32 low, high;
};

template <class T>
T get_lane(const u32* low, const u32* high, int lane) {
  if constexpr (std::is_same_v<T, Halves>)
    return {low[lane], high[lane]};
  else if constexpr (sizeof(T) == 8)
    return same_bits<T>(low[lane] | u64(high[lane]) << 32);
  else
    return same_bits<T>(low[lane]);
}

// Hosts differ in which NaN they make, so every NaN result becomes `nan`.
template <class T>
void put_lane(u32* low, u32* high, int lane, T value, u64 nan) {
  if constexpr (std::is_same_v<T, bool>) {
    low[lane] = value ? ~0u : 0;
  } else if constexpr (std::is_same_v<T, Halves>) {
    low[lane] = value.low;
    high[lane] = value.high;
  } else if constexpr (sizeof(T) == 8) {
    u64 bits = value != value ? nan : same_bits<u64>(value);
    low[lane] = u32(bits);
    high[lane] = u32(bits >> 32);
  } else {
    low[lane] = value != value ? u32(nan) : same_bits<u32>(value);
  }
}

// Operands are pairs of slots: the result, then each argument. The parameters are the halves of the NaN.
template <auto function, int count>
struct EachLane;

template <class Result, class... Arguments, Result (*function)(Arguments...), int count>
struct EachLane<function, count> {
  static constexpr int kOperandsUsed = 2 + 2 * sizeof...(Arguments);

  static void run(const Op* op, Frame frame, Context&) {
    apply(op, frame, std::index_sequence_for<Arguments...>());
  }

  template <size_t... n>
  static void apply(const Op* op, Frame frame, std::index_sequence<n...>) {
    u32 *low = frame.result(op->at[0]), *high = frame.result(op->at[1]);
    const u32* lows[] = {frame[op->at[2 + 2 * n]]...};
    const u32* highs[] = {frame[op->at[3 + 2 * n]]...};
    u64 nan = op->parameter[0] | u64(op->parameter[1]) << 32;
    auto chunk = [&](int start) {
#pragma GCC ivdep
      for (int lane = start; lane < start + count; ++lane)
        put_lane(low, high, lane, function(get_lane<Arguments>(lows[n], highs[n], lane)...), nan);
    };
    chunk(0);
    if (count > 1 && op->lanes > count) chunk(count);
  }
};

template <auto function>
Primitive lanewise(const char* name) {
  Primitive made = vectorised<EachLane<function, kChunk>>(name, Compiled<EachLane<function, 1>>::baseline);
  made.operands = EachLane<function, 1>::kOperandsUsed;
  return made;
}

// For a function that vector instructions would not speed up.
template <auto function>
Primitive lane_by_lane(const char* name) {
  Handler each = Compiled<EachLane<function, kChunk>>::baseline;
  return {name,
          Compiled<EachLane<function, 1>>::baseline,
          {each, each, each},
          EachLane<function, 1>::kOperandsUsed};
}

}  // namespace gpuasm::emulator
