// A SASS instruction as the analyses see it: its registers, its scheduling, and the facts of its operation.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/nodes.hpp"
#include "graph/graph.hpp"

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

// Where the scheduling fields start, as `control.py` has them.
constexpr int kStallBit = 105, kWriteBarrierBit = 110, kReadBarrierBit = 113, kWaitBit = 116, kReuseBit = 122;
constexpr int kGuardBit = 12;
constexpr int kStackPointer = 1;

// What the instructions with one mnemonic and its modifiers have in common. `decoded.Traits` describes it.
struct Traits {
  uint32_t head = 0;
  uint16_t operation = 0;
  flow::Kind transfer = flow::kNext;
  bool indirect = false, convergence = false, waits_by_operand = false;
  bool timed = false, early_predicate = false, holds_uniform_sources = false;
  bool in_group = false, meets = false, blocks = false;
  uint8_t read_queue = 0, write_queue = 0;
  bool is_local = false;
  uint8_t access_size = 0;
};

// A way into or out of an operation's pipeline. Latencies hold between two ports.
struct Port {
  uint16_t operation;
  File file;
  bool writes, upper;
  uint8_t field;  // the first bit of a guard's or a wide source's field, else 0
};

// Registers in a row. A wide operand is two of these, because its halves may be due at different times.
struct Operand {
  uint16_t first;
  uint16_t port;
  uint8_t count;
  uint8_t whole;  // the operand's full width in its first half, and else 0
  int8_t slot;    // of the reuse cache, through which a general source passes; else -1
  File file;
  bool writes, reused;

  int end() const { return first + count; }
  bool holds(int reg) const { return reg >= first && reg < end(); }
  bool overlaps(const Operand& other) const { return first < other.end() && other.first < end(); }
};

// A predicate register times two, plus one if negated.
using Guard = uint16_t;
constexpr Guard kAlways = 0, kNever = 1;
constexpr bool exclusive(Guard a, Guard b) { return a > kNever && (a ^ b) == 1; }

struct Instruction {
  const Traits* traits;  // of head 0 for a word that is not decoded
  uint32_t first_operand = 0;
  uint8_t operand_count = 0;
  Guard guard = kAlways;
  uint8_t stall = 0, write_barrier = kNoScoreboard, read_barrier = kNoScoreboard, waits = 0;
  // Of a DEPBAR: the scoreboards to drain, and the one that may keep `allowed` counts.
  uint8_t drains = 0, counted = kNoScoreboard, allowed = 0;
  bool ends_group = false;  // it is a warpgroup multiply that counts on `gsb0`

  bool valid() const { return traits->head != 0; }
  int cycles() const { return stall ? stall : kDrainCycles; }

  void set_scheduling(const Bits& word) {
    auto barrier = [&](int start) {
      int number = word.get(start, 3);
      return number < kGroupScoreboard ? number : kNoScoreboard;
    };
    stall = word.get(kStallBit, 4);
    waits = word.get(kWaitBit, 6);
    write_barrier = ends_group ? kGroupScoreboard : barrier(kWriteBarrierBit);
    read_barrier = barrier(kReadBarrierBit);
  }
};

// An instruction that may send control elsewhere.
struct Branch {
  uint32_t index;
  flow::Kind kind;
  bool conditional;
  bool is_direct;
  int64_t target;  // an address, if it is direct
};

// The bytes that an instruction accesses, from `start` up to `end`.
struct Extent {
  uint32_t index;
  int64_t start, end;
};

// A read of a constant bank at a fixed offset.
struct ConstantRead {
  uint32_t index;
  int64_t bank, end;
};

// One function. It points into the `Catalog` that decoded it.
struct Decoded {
  int64_t address = 0;
  std::vector<Instruction> instructions;
  std::vector<Operand> all_operands;
  std::vector<Branch> branches;
  std::vector<ConstantRead> constant_reads;
  std::vector<Extent> stack_accesses;  // from the stack pointer
  // By address: where the module says that an indirect or relocated branch may go.
  std::map<int64_t, std::vector<int64_t>> jumps;

  Array<Operand> operands(const Instruction& instruction) const {
    return {all_operands.data() + instruction.first_operand, instruction.operand_count};
  }

  // The addresses that a branch may go to.
  std::vector<int64_t> targets(const Branch& branch) const {
    if (branch.kind != flow::kJump && branch.kind != flow::kCall) return {};
    auto listed = jumps.find(address + int64_t(branch.index) * kWordBytes);
    if (listed != jumps.end()) return listed->second;
    return branch.is_direct ? std::vector{branch.target} : std::vector<int64_t>{};
  }

  flow::Graph graph(bool follow_calls = true) const {
    std::vector<flow::Transfer> transfers;
    transfers.reserve(branches.size());
    for (const Branch& branch : branches) {
      std::vector<int64_t> addresses = targets(branch);
      flow::Transfer transfer{branch.index, branch.kind, branch.conditional, addresses.empty(), {}};
      for (int64_t target : addresses) {
        uint64_t offset = uint64_t(target) - address;
        if (offset % kWordBytes == 0 && offset / kWordBytes < instructions.size()) {
          transfer.targets.push_back(offset / kWordBytes);
        } else {
          transfer.leaves = true;
        }
      }
      transfers.push_back(std::move(transfer));
    }
    return flow::Graph(instructions.size(), transfers, follow_calls);
  }
};

}  // namespace gpuasm::sass
