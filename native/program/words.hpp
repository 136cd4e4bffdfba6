// An instruction as the analyses see it: the registers that it uses, and the sides of rules that it fits.
#pragma once

#include <string>
#include <vector>

#include "engine/nodes.hpp"

namespace gpuasm::flow {

constexpr int kRegisters = 1536, kMaxSides = 192, kNone = -1;

// `kKeeps` goes with `kWrites` where a part of the register, or some of its lanes, stay as they were.
enum AccessBit : uint8_t { kReads = 1, kWrites = 2, kKeeps = 4 };
enum Halves : uint8_t { kLow = 1, kHigh = 2, kBoth = 3 };

template <int kBits>
struct BitSet {
  uint64_t limbs[kBits / 64] = {};

  bool has(int bit) const { return limbs[bit >> 6] >> (bit & 63) & 1; }
  void add(int bit) { limbs[bit >> 6] |= 1ull << (bit & 63); }
  void add(const BitSet& other) {
    for (int i = 0; i < kBits / 64; ++i) limbs[i] |= other.limbs[i];
  }
  void keep(const BitSet& other) {
    for (int i = 0; i < kBits / 64; ++i) limbs[i] &= other.limbs[i];
  }
  void remove(int bit) { limbs[bit >> 6] &= ~(1ull << (bit & 63)); }
  bool meets(const BitSet& other) const {
    uint64_t shared = 0;
    for (int i = 0; i < kBits / 64; ++i) shared |= limbs[i] & other.limbs[i];
    return shared;
  }
  // Calls `visit` with each bit that both sets have.
  template <class Visit>
  void each_in(const BitSet& other, Visit visit) const {
    for (int i = 0; i < kBits / 64; ++i) {
      for (uint64_t left = limbs[i] & other.limbs[i]; left; left &= left - 1)
        visit(64 * i + __builtin_ctzll(left));
    }
  }
};
using SideSet = BitSet<kMaxSides>;

// Registers from `first` up to `end`, by their bits in the vendor's layout.
struct Registers {
  uint16_t first = 0, end = 0;
  uint8_t halves = kBoth;

  int count() const { return end - first; }
  bool touches(const Registers& other) const { return first < other.end && other.first < end; }
  bool overlaps(const Registers& other) const { return touches(other) && halves & other.halves; }
  bool operator==(const Registers& other) const {
    return first == other.first && end == other.end && halves == other.halves;
  }
};

struct RegisterSet : BitSet<kRegisters> {
  void add(const Registers& range) {
    for (int bit = range.first; bit < range.end; bit = (bit | 63) + 1) limbs[bit >> 6] |= within(range, bit);
  }
  bool touches(const Registers& range) const {
    for (int bit = range.first; bit < range.end; bit = (bit | 63) + 1) {
      if (limbs[bit >> 6] & within(range, bit)) return true;
    }
    return false;
  }

 private:
  // The bits of a limb that `range` has, from `first` on.
  static uint64_t within(const Registers& range, int first) {
    return low_mask(range.end - first) << (first & 63);
  }
};

// The registers of one operand. `role` has one bit. `zones` has one for each part of the layout that it is
// in.
struct Usage : Registers {
  uint8_t access;
  uint32_t role, zones;
};

// Picks operands. One without any access picks none, and stands for the instruction as a whole.
struct Selection {
  uint8_t access = 0;
  bool ignores_halves = false;
  uint32_t roles = 0, zones = 0;

  bool takes(const Usage& use) const { return use.access & access && use.role & roles && use.zones & zones; }
  bool meets(const Usage& use, const Registers& range) const {
    return (ignores_halves ? use.touches(range) : use.overlaps(range)) && takes(use);
  }
};

// A number in an instruction, with its lowest slice first. It is 0 where it has no slices.
struct BitField {
  std::vector<Slice> slices;

  int of(const Bits& bits) const {
    int value = 0, shift = 0;
    for (Slice slice : slices) value |= bits.get(slice.start, slice.width) << shift, shift += slice.width;
    return value;
  }
};

// A test of an instruction: `When` in src/gpuasm/program/patterns.py.
struct Condition {
  enum Test { kForm, kField, kSize, kOperand, kReuses, kAll, kAny, kNot } test;
  int low = 0, high = 0;
  BitField field;
  Selection selection;
  std::vector<Condition> parts;
};

struct Side {
  Condition condition;
  Selection selection;
};

// What all instructions of a form have in common: `Description` in patterns.py.
struct Operation {
  std::string fits;  // by the number of a test of forms
  int name = 0;
  std::vector<Usage> implicit;
  std::vector<std::pair<int, Usage>> flagged;  // what it also reads where a bit is set
  uint8_t data_halves = kBoth;
  uint32_t bank_roles[4] = {};
  Registers flag;
  bool is_taken_if_set = false;
  int function = kNone;
  bool is_negated = false;

  Bits opcode_mask;
  // The sides that the form alone does not rule out, and those of them whose conditions it leaves open.
  SideSet possible, open;
};

// An instruction, apart from its place.
struct Word {
  Bits bits;
  const Operation* operation;  // null for data, which may use any register
  SideSet sides;
  Array<Usage> uses;
  uint8_t size, bank;
  uint8_t states;    // how many wait states it lasts
  uint32_t written;  // the zones that it writes

  bool is(int side) const { return side != kNone && sides.has(side); }

  // The first register of `range` that one of the selected operands has, or kNone.
  int shared(const Selection& selection, const Registers& range) const {
    for (const Usage& use : uses) {
      if (selection.meets(use, range)) return std::max(use.first, range.first);
    }
    return kNone;
  }

  bool writes(const Registers& range) const {
    return std::any_of(uses.begin(), uses.end(),
                       [&](const Usage& use) { return use.access & kWrites && use.touches(range); });
  }
};

// Two instructions, by index, that break a rule.
struct Hazard {
  int rule;
  uint32_t consumer, producer;
  int reg;     // one that the two share, or kNone
  int amount;  // the count to wait for, or the wait states that are missing
  int source;  // the queue, or the spacing
  // An earlier consumer where one wait, with the count `early_amount`, would have served this one too.
  int leader = kNone, early_amount = 0;
};

}  // namespace gpuasm::flow
