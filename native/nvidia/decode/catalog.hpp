// Decodes the functions of one target, and remembers each shape of instruction that it meets.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <tuple>

#include "engine/records.hpp"
#include "nvidia/decode/instruction.hpp"
#include "nvidia/decode/sieve.hpp"

namespace gpuasm::sass {

// All that words with one `ShapeKey` have in common.
struct Shape {
  // An operand whose register is still to be read from `field`.
  struct Use {
    const Field* field;
    Operand lower;
    uint16_t upper_port;
    uint8_t limit;
  };

  // The numbers in a pair of brackets.
  struct Sum {
    Few<const Field*, 2> terms;

    int64_t of(const Bits& word) const {
      int64_t sum = 0;
      for (const Field* term : terms) sum += term->value(word);
      return sum;
    }
  };

  ShapeKey key = {};
  const Shape* next = nullptr;  // in its bucket
  const Traits* traits = nullptr;
  Guard guard = kAlways;  // as if it named the first predicate of its file
  bool ends_group = false, conditional = false;
  const Field* target = nullptr;  // of a direct branch
  std::vector<Use> uses;
  // Its address, if that is a fixed place in a constant bank, or one register and an offset in local memory.
  bool reads_constant = false;
  const Field* local_base = nullptr;
  Sum bank, offset;
};

// Threads may share one. They take its lock only to add a shape.
class Catalog {
 public:
  using Describe = std::function<Traits(std::string_view mnemonic, const std::vector<std::string_view>&)>;

  explicit Catalog(Engine engine) : engine_(std::move(engine)) {}

  // `describe` is asked about each new mnemonic with its modifiers.
  void decode(const uint8_t* code, size_t size, const Describe& describe, Decoded& decoded);
  Port port(size_t number);

 private:
  static constexpr size_t kBuckets = 1 << 15;
  // Compiled code stays far below this. Noise does not, and is decoded without being remembered.
  static constexpr size_t kMaxShapes = 1 << 18;

  const Sieve& sieve(int opcode);
  const Shape& shape(const Bits& word, Decoder& decoder, const Describe& describe, Shape& spare);
  void learn(const Bits& word, Decoder& decoder, const Describe& describe, Shape& shape);
  const Traits& traits(const Decoder& decoder, const Describe& describe);
  void add_uses(const Decoder& decoder, Shape& shape);
  int8_t reuse_slot(const Decoder& decoder, const Traits& traits, int field);
  uint16_t number(const Port& port);

  const Engine engine_;
  const Traits undecoded_;
  std::array<std::atomic<const Sieve*>, 1 << kOpcodeBits> by_opcode_ = {};
  std::array<std::atomic<const Shape*>, kBuckets> buckets_ = {};

  std::mutex mutex_;  // guards all below
  std::deque<Sieve> sieves_;
  std::deque<Shape> shapes_;
  std::unordered_map<std::string, Traits> heads_;
  std::map<std::tuple<const Traits*, const Form*, int>, int8_t> reuse_slots_;
  std::vector<Port> ports_;
  std::unordered_map<uint64_t, uint16_t> port_numbers_;
};

}  // namespace gpuasm::sass
