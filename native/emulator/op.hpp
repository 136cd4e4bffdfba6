// The unit of interpretation: one primitive, applied across a warp.
//
// Python lowers each instruction to a short run of ops (`emulator/lowering.py`). Every operand is a slot of
// 32-bit words: one word if it is uniform, and else one for each lane. A 64-bit value is two slots, and a
// truth value is 0 or all ones. Each handler ends by calling the next op's, and the last one returns.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace gpuasm::emulator {

using u8 = uint8_t;
using u32 = uint32_t;
using i32 = int32_t;
using u64 = uint64_t;
using i64 = int64_t;

constexpr int kMostLanes = 64;
constexpr int kOperands = 10, kParameters = 5;

// A word for each lane.
using Words = std::vector<u32>;

struct Context;
struct Instruction;
struct Op;

// What lies just before a warp's registers: where an offset counts from, if it is negative and if not.
struct FrameHeader {
  char* bases[2];
};

// Where the operands lie. A negative offset is a constant, which all warps share.
struct Frame {
  char* registers;

  FrameHeader& header() const { return reinterpret_cast<FrameHeader*>(registers)[-1]; }
  void set_constants(char* end) const { header() = {{end, registers}}; }
  u32* operator[](i64 offset) const {
    // The shift gives -1 or 0, and takes fewer instructions than a comparison.
    return reinterpret_cast<u32*>(header().bases[1 + (offset >> 63)] + offset);
  }
  u32* result(i32 offset) const { return reinterpret_cast<u32*>(registers + offset); }
  // A 64-bit value of one lane, or with lane 0 a uniform one, such as a set of lanes.
  u64 wide(const i32* offsets, int lane = 0) const {
    return (*this)[offsets[0]][lane] | u64((*this)[offsets[1]][lane]) << 32;
  }
  void set_wide(const i32* offsets, u64 value) const {
    *result(offsets[0]) = u32(value);
    *result(offsets[1]) = u32(value >> 32);
  }
};

using Handler = void (*)(const Op*, Frame, Context&);

struct Op {
  Handler run;
  int lanes;  // 1 if it is uniform
  i32 at[kOperands];
  u32 parameter[kParameters];
  // The instruction that it is part of, and in a stretch how many have run once that one has.
  const Instruction* instruction = nullptr;
  u32 position = 0;
};

// An op that only returns.
Op last_op();

inline void proceed(const Op* op, Frame frame, Context& context) { op[1].run(op + 1, frame, context); }

// The instruction sets that handlers are compiled for.
enum Vectors { kBaseline, kAvx2, kAvx512, kVectorLevels };
Vectors best_vectors();

struct Primitive {
  std::string name;
  Handler uniform;
  Handler varying[kVectorLevels];
  int operands = 0;  // of a lanewise one

  bool is_lanewise() const { return operands; }
  Handler handler(int lanes, Vectors vectors) const { return lanes == 1 ? uniform : varying[vectors]; }
};

// A primitive with one handler for every case.
inline Primitive plain(std::string name, Handler run) { return {std::move(name), run, {run, run, run}}; }

// All of them. Python finds each one's number by its name.
const std::vector<Primitive>& primitives();
const Primitive& primitive_named(std::string_view name);
std::vector<Primitive> integer_primitives(), float_primitives(), lane_primitives(), register_primitives(),
    memory_primitives(), control_primitives(), matrix_primitives(), product_primitives(), tile_primitives(),
    pending_primitives(), phase_primitives();

inline int first_lane(u64 lanes) { return __builtin_ctzll(lanes); }
inline u64 lane_bit(int lane) { return u64(1) << lane; }
inline u64 low_bits(int count) { return count >= 64 ? ~u64(0) : lane_bit(count) - 1; }

template <class To, class From>
To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace gpuasm::emulator
