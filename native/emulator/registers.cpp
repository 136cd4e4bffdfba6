// Primitives that write registers, or pick one at run time.
#include "emulator/context.hpp"
#include "emulator/lanewise.hpp"

namespace gpuasm::emulator {
namespace {

__attribute__((noinline)) void trace(Context& context, i32 offset, const u32* value, u64 lanes, int width) {
  if (width == 1 || lanes >> context.traced_lane & 1)
    context.written.emplace_back(offset, value[width == 1 ? 0 : context.traced_lane]);
}

void blend(u32* to, const u32* from, u32 lanes) {
  if (lanes == ~0u) {
#pragma GCC ivdep
    for (int lane = 0; lane < kChunk; ++lane) to[lane] = from[lane];
    return;
  }
#pragma GCC ivdep
  for (int lane = 0; lane < kChunk; ++lane) {
    u32 is_on = lanes & kLaneBits[lane] ? ~0u : 0;
    to[lane] = (from[lane] & is_on) | (to[lane] & ~is_on);
  }
}

// register, value, lanes (2)
struct Write {
  static void run(const Op* op, Frame frame, Context& context) { to(op->at[0], op, frame, context); }
  static void to(i32 offset, const Op* op, Frame frame, Context& context) {
    const u32* value = frame[op->at[1]];
    blend(frame.result(offset), value, *frame[op->at[2]]);
    if (op->lanes > kChunk) blend(frame.result(offset) + kChunk, value + kChunk, *frame[op->at[3]]);
    if (context.traced_lane >= 0) trace(context, offset, value, frame.wide(op->at + 2), op->lanes);
  }
};

// A uniform register is written if any lane is on.
struct WriteUniform {
  static void run(const Op* op, Frame frame, Context& context) { to(op->at[0], op, frame, context); }
  static void to(i32 offset, const Op* op, Frame frame, Context& context) {
    if (!frame.wide(op->at + 2)) return;
    *frame.result(offset) = *frame[op->at[1]];
    if (context.traced_lane >= 0) trace(context, offset, frame.result(offset), 0, 1);
  }
};

// The parameter is the number of registers in the file.
i32 indexed(const Op* op, i32 first, u32 index) {
  if (index >= op->parameter[0]) throw Fault{"register", -1, index};
  return first + index * op->lanes * sizeof(u32);
}

// result, the file's first register, index
void read_indexed(const Op* op, Frame frame, Context& context) {
  i32 offset = indexed(op, op->at[1], *frame[op->at[2]]);
  std::memcpy(frame.result(op->at[0]), frame[offset], op->lanes * sizeof(u32));
  proceed(op, frame, context);
}

// the file's first register, value, lanes (2), index
void write_indexed(const Op* op, Frame frame, Context& context) {
  i32 offset = indexed(op, op->at[0], *frame[op->at[4]]);
  (op->lanes == 1 ? WriteUniform::to : Write::to)(offset, op, frame, context);
  proceed(op, frame, context);
}

}  // namespace

std::vector<Primitive> register_primitives() {
  return {
      vectorised<Write>("write", Compiled<WriteUniform>::baseline),
      plain("read_indexed", read_indexed),
      plain("write_indexed", write_indexed),
  };
}

}  // namespace gpuasm::emulator
