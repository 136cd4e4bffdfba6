// Warps and blocks: which lanes run, where the others wait, and the barriers that they wait at.
#pragma once

#include "emulator/code.hpp"
#include "emulator/races.hpp"
#include "emulator/watch.hpp"

namespace gpuasm::emulator {

constexpr u32 kBarriers = 32;
// It opens for all blocks of a cluster at once.
constexpr u32 kClusterBarrier = kBarriers - 1;

struct Block;

// Lanes of a warp that share a program counter, and are not running.
struct Parked {
  enum Reason : u8 {
    kReady,
    kRejoin,   // for the lanes that a register names, unless those cannot come
    kMeet,     // for the lanes that a register names, without fail
    kBarrier,  // for other warps
  };

  const Instruction* next;
  const Instruction* last;  // the one that parked them
  u64 lanes;
  Reason reason = kReady;
  i32 key = 0;  // the register's offset, or the barrier's number
};

struct Warp {
  Block* block = nullptr;
  u32 index = 0, number = 0;  // in its block, and in its cluster
  std::unique_ptr<char[]> storage;
  char* registers = nullptr;  // the frame, which starts with `active`

  bool is_as_new = true;  // no instruction has written its registers

  const Instruction* next = nullptr;
  u64 live = 0, active = 0;
  std::vector<Parked> parked;
  u32 turns = 0;          // that the active lanes have had while others waited
  bool is_split = false;  // some lanes have given up on a rejoining
  u64 time = 0;

  u32 votes = 0, voters = 0;  // at the last barrier that it passed

  std::unique_ptr<u8[]> local;
  u32 local_low = 0, local_high = 0;  // the part of each thread's local memory that is ready for use

  Clock clock;
  bool has_fenced = false;
  Watch watch;

  // For each barrier: the lanes that have arrived, and in which of its rounds they last did.
  u64 arrived[kBarriers] = {};
  u32 round[kBarriers] = {};

  void activate(u64 lanes) {
    active = lanes;
    std::memcpy(registers, &lanes, sizeof lanes);
  }
  // Takes some of the active lanes aside.
  void park(const Parked& group);
  void exit(u64 lanes);
  // With no lanes active: activates some that can go on, if there are any.
  bool resume();
  // Lets the parked lanes have a turn. `is_spinning` if the active ones said that they may be waiting.
  void end_turn(bool is_spinning);
  // Lets whoever learns `into` see all that this warp has done.
  void publish(Clock& into) {
    into.learn(clock);
    ++clock.counts[number];
  }

 private:
  u64 awaited(const Parked& group) const;
  bool wait_alike(const Parked& a, const Parked& b) const;
  bool can_leave(const Parked& group) const;
  bool give_up_rejoining();
  template <class Test>
  bool release(Test test);
};

struct Barrier {
  u32 round = 1;
  u32 arrived = 0, expected = 0;  // in warps; 0 expects all that have not ended
  u32 votes = 0, voters = 0, last_votes = 0, last_voters = 0;
  Clock gathered, passed;
};

struct Block {
  Triple id{};
  u32 rank = 0;  // in its cluster
  std::vector<Warp> warps;
  u32 live_warps = 0;
  std::vector<u8> shared;
  bool has_used_shared = true;  // since it was last filled with noise
  Races races;
  std::vector<u8> tensor;  // empty until it is used
  Races tensor_races;
  std::array<u8, 64> words{};
  std::vector<Block>* cluster = nullptr;
  Barrier barriers[kBarriers];
  u32 used_barriers = ~0u;

  void arrive(Warp& warp, u32 number, u64 lanes, u32 expected, u64 votes);
  // Counts a warp's arrival once all its lanes are there, and opens the barrier once all warps are.
  void settle(Warp& warp, u32 number);
  void reset_barriers(size_t cluster_warps);

 private:
  void settle_cluster();
  // What the warps that have ended did. It is gathered only when asked for, as few kernels need it.
  const Clock& ended();

  Clock ended_;
  u32 gathered_warps_ = 0;
};

}  // namespace gpuasm::emulator
