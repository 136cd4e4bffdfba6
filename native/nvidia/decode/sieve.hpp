// Tells which words of one opcode decode alike, apart from the values of their registers and numbers.
//
// Walking a form's tree costs several times as much as checking an instruction. But the walk depends on those
// values only through a few tests, such as "is this RZ" or "is the offset 0". So words that agree in all
// other bits, and in the outcome of each test, take the same walk. They have one *shape*.
#pragma once

#include <vector>

#include "engine/table.hpp"

namespace gpuasm::sass {

constexpr int kOpcodeBits = 12;

// Equal for words of one shape.
struct ShapeKey {
  uint64_t low, high, outcomes;

  bool operator==(const ShapeKey& other) const {
    return low == other.low && high == other.high && outcomes == other.outcomes;
  }
  uint32_t hash() const { return Bits{{low, high, outcomes}}.hash(); }
};

class Sieve {
 public:
  Sieve(const Table& table, int opcode);

  ShapeKey key(const Bits& word) const {
    uint64_t low = word.limb[0], high = word.limb[1], outcomes = 0;
    for (const Test& test : tests_) {
      bool holds = !(((low ^ test.low) & test.low_mask) | ((high ^ test.high) & test.high_mask));
      outcomes = outcomes << 1 | holds;
    }
    for (const Register* reg : ranges_) outcomes = outcomes << 1 | is_in_range(*reg, reg->field.value(word));
    for (const Require* requirement : requirements_) outcomes = outcomes << 1 | requirement->holds(word);
    return {low & fixed_.limb[0], high & fixed_.limb[1], outcomes};
  }

 private:
  struct Test {
    uint64_t low_mask, high_mask, low, high;
  };

  static bool is_in_range(const Register& reg, int64_t number) {
    return number >= 0 && number <= reg.limit - (reg.ranged ? reg.count : 1);
  }
  void add_test(const Bits& mask, const Bits& value);
  void add_range(const Register& reg);

  Bits fixed_;  // the bits that the words of a shape share
  std::vector<Test> tests_;
  std::vector<const Require*> requirements_;
  std::vector<const Register*> ranges_;  // those whose field can hold several numbers that name no register
};

}  // namespace gpuasm::sass
