// SASS code as the hazard checks see it: each instruction's registers, scheduling and place in the graph.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/printer.hpp"

namespace gpuasm::sass {

constexpr int kWordBytes = 16;
// What a stall of 0, which drains the pipeline, counts for.
constexpr int kDrainCycles = 64;

// Registers are numbered through these files in order, as `registers.LAYOUT` has them.
enum File : uint8_t { kGeneral, kUniform, kPredicate, kUniformPredicate, kFiles };
constexpr std::string_view kFileNames[kFiles] = {"R", "UR", "P", "UP"};
constexpr int kFileStarts[kFiles + 1] = {0, 255, 510, 517, 524};
constexpr int kRegisters = kFileStarts[kFiles];

// The six scoreboards, then the one that warpgroup multiplies count on.
constexpr int kGroupScoreboard = 6, kScoreboards = 7, kNoScoreboard = 7;

// What the instructions with one mnemonic and its modifiers have in common. See `_pipeline.pyi`.
struct Traits {
  int operation = 0;
  bool variable = false, optional = false, timed = false, transfers = false, early_predicate = false;
  uint8_t late_files = 0, read_queue = 0, write_queue = 0;
};

// A way into or out of an operation's pipeline. Latencies hold between two ports.
struct Port {
  int operation;
  File file;
  bool writes, upper;
  uint8_t field;  // the first bit of a guard's or a wide source's field, else 0
};

// Registers in a row. A wide operand is two of these, because its halves may be due at different times.
struct Operand {
  uint16_t first;
  uint8_t count, whole;  // `whole` is the operand's full width in its first half, and else 0
  int8_t slot;           // of the reuse cache, through which a general source passes; else -1
  File file;
  bool writes, reused;
  uint32_t port;

  int end() const { return first + count; }
  bool holds(int reg) const { return reg >= first && reg < end(); }
  bool overlaps(const Operand& other) const { return first < other.end() && other.first < end(); }
};

// A predicate register times two, plus one if negated.
using Guard = uint16_t;
constexpr Guard kAlways = 0, kNever = 1;
constexpr bool exclusive(Guard a, Guard b) { return a > kNever && (a ^ b) == 1; }

struct Instruction {
  Traits traits;
  bool valid = false;
  uint32_t first_operand = 0, end_operand = 0;
  Guard guard = kAlways;
  uint8_t stall = 0, write_barrier = kNoScoreboard, read_barrier = kNoScoreboard, waits = 0;
  // What the text says: a DEPBAR's scoreboards to drain, and the one that may keep `allowed` counts.
  uint8_t drains = 0, counted = kNoScoreboard, allowed = 0;
  // A warpgroup multiply, and one that counts on `gsb0`.
  bool in_group = false, ends_group = false;
  // A BAR that waits for other warps; and one that blocks at once, which is only after the instructions
  // before it in its queue have gone.
  bool meets = false, blocks = false;

  int cycles() const { return stall ? stall : kDrainCycles; }
  // Whether it may be unfinished when the next one issues. Unoptimised code has a stall of 0 in place of
  // every barrier, but still waits for warpgroup multiplies.
  bool lingers() const { return traits.variable && (stall || in_group); }
  bool reads_late(const Operand& operand) const {
    return traits.variable && traits.late_files >> operand.file & 1;
  }
  void set_scheduling(const uint8_t* word);
};

struct Block {
  uint32_t first, end;
  std::vector<uint32_t> successors;
};

struct Program {
  std::vector<Instruction> instructions;
  std::vector<Operand> all_operands;
  std::vector<Block> blocks;
  std::vector<uint32_t> order;  // of the blocks: each before its successors, except around loops

  Array<Operand> operands(const Instruction& instruction) const {
    return {all_operands.data() + instruction.first_operand,
            instruction.end_operand - instruction.first_operand};
  }
  // Makes the instructions with optional barriers variable if any of their unit has one, or if `always`.
  void settle_optional(bool always);
  // Whether the instruction changes the predicate that `guard` tests.
  bool changes(const Instruction& instruction, Guard guard) const;
};

// Decodes programs for one target, and numbers the ports that they use.
class Decoder {
 public:
  using Describe = std::function<Traits(std::string_view head)>;

  Decoder(Engine engine, Describe describe) : engine_(std::move(engine)), describe_(std::move(describe)) {}

  Program decode(const uint8_t* code, size_t size);
  const std::vector<Port>& ports() const { return ports_; }

 private:
  struct Slot {
    const Form* form;
    uint8_t field;
    int8_t number;
  };
  // What has been learnt about a mnemonic with its modifiers.
  struct Head {
    Traits traits;
    std::vector<Slot> slots;
  };

  void add_operands(Program& program, Instruction& instruction, Head& head, const Form& form,
                    const Printer& printer, std::string_view text);
  int reuse_slot(Head& head, const Form& form, const Bits& word, uint8_t field) const;
  uint32_t number(const Port& port);

  Engine engine_;
  Describe describe_;
  std::unordered_map<std::string, Head> heads_;
  std::vector<Port> ports_;
  std::unordered_map<uint64_t, uint32_t> port_numbers_;
};

}  // namespace gpuasm::sass
