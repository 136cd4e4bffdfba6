// Primitives that are ordinary functions, for work that is too large for an op's few operands.
//
// `effects.call` puts their uniform arguments side by side, where they are read as a `Record` of words, and
// does the same with the words that each lane gives and gets.
#pragma once

#include "emulator/op.hpp"

namespace gpuasm::emulator {

struct Call {
  Context& context;
  u64 lanes;  // that are on
  int width;  // of the warp
  const u32* given;
  u32* results;

  u32 word(int index, int lane) const { return given[index * width + lane]; }
  u64 wide(int index, int lane) const { return word(index, lane) | u64(word(index + 1, lane)) << 32; }
  u32& result(int index, int lane) const { return results[index * width + lane]; }
};

// A 64-bit member of a record, which is aligned only as a word.
struct Wide {
  u32 low, high;

  operator u64() const { return low | u64(high) << 32; }
};

template <auto function>
struct Called;

// lanes (2), the record, the given words, the results
template <class Record, void (*function)(const Call&, const Record&)>
struct Called<function> {
  static void run(const Op* op, Frame frame, Context& context) {
    Record record;
    std::memcpy(&record, frame[op->at[2]], sizeof record);
    function({context, frame.wide(op->at), op->lanes, frame[op->at[3]], frame.result(op->at[4])}, record);
  }
  static void handler(const Op* op, Frame frame, Context& context) {
    run(op, frame, context);
    proceed(op, frame, context);
  }
};

template <auto function>
Primitive called(const char* name) {
  return plain(name, Called<function>::handler);
}

}  // namespace gpuasm::emulator
