// What Python asks for, what it is asked while a kernel runs, and what it gets back. See `_machine.pyi`.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>

#include "emulator/op.hpp"

namespace gpuasm::emulator {

using Triple = std::array<u32, 3>;

// As `effects.Space` numbers them.
enum Space : u32 { kGlobal, kConstant, kShared, kLocal, kGeneric, kTensor, kBlock };
// As `effects.CLUSTER_RANK_SHIFT`.
constexpr int kRankShift = 24;

// Host memory that a kernel may reach at `address`.
struct Region {
  u64 address, size;
  u8* bytes;
  bool writable;
};

// As `lanes.py` numbers them.
enum State : u32 { kBlockX, kBlockY, kBlockZ, kWarp, kLive, kClock, kVotes, kVoters, kRank, kClusterSize };

// An operand with this bit is a constant in its low half. Any other is an offset in the frame.
constexpr i64 kIsConstant = i64(1) << 32;
// A frame starts with the active lanes.
constexpr i32 kActive = 0, kFirstUniformTemporary = sizeof(u64);

struct LoweredOp {
  const Primitive* primitive;
  bool is_uniform;
  i64 operands[kOperands];
  u32 parameters[kParameters];
};

// An instruction as Python lowered it.
struct Lowered {
  u32 size = 0;
  std::vector<LoweredOp> ops;
};

// An instruction's part in the suspects: the hazards that the checker found on some path.
struct Roles {
  bool is_watched = false;  // its function has some
  std::vector<u32> produces, consumes;
  std::optional<u32> certain;  // one that it is on every path
};

struct Fetched {
  Lowered lowered;
  Roles roles;
};

struct Launch {
  Triple grid{}, cluster{};
  u32 threads = 0;
  int lanes = 0;
  bool diverges = false;  // whether each thread has its own program counter
  std::string registers;  // as a warp finds them
  u32 first_register = 0, first_vector = 0, frame_size = 0;
  std::vector<Region> regions;
  u32 shared_start = 0, shared_end = 0, local_size = 0;
  u64 shared_window = 0, local_window = 0;
  Lowered prologue;
  u64 entry = 0;
  u32 mode = 0;
  u64 limit = 0;
  int workers = 1;
  Vectors vectors = kBaseline;
  u32 warm_up = 0;  // how often warps reach an instruction before a stretch starts there
  bool finds_races = true, finds_hazards = true, profiles = false;
  std::optional<std::pair<Triple, u32>> traced;  // a block, and a thread of it

  u32 warps() const { return (threads + lanes - 1) / lanes; }
  u32 cluster_size() const { return cluster[0] * cluster[1] * cluster[2]; }
  // The lanes that a warp starts with.
  u64 live_lanes(u32 warp) const {
    return low_bits(diverges ? std::min<u32>(threads - warp * lanes, lanes) : lanes);
  }

  // What lies at an offset in the frame. See `frame.py`.
  bool is_uniform(i64 offset) const { return offset < first_vector; }
  bool is_temporary(i64 offset) const {
    return (offset >= kFirstUniformTemporary && offset < first_register) || offset >= i64(registers.size());
  }
};

// Thrown by whatever finds it. `run_cluster` adds the place.
struct Fault {
  std::string cause;
  int lane = -1;   // the first that runs, unless it is given
  u64 detail = 0;  // the number of a message or a suspect, or an address
  u32 space = kGlobal, size = 0;
  bool writes = false;
  std::optional<u64> other_address{};
  u32 other_thread = 0;
  bool other_writes = false;

  u64 address = 0;
  Triple block{};
  u32 thread = 0;
};

// A register's offset in the frame, and its new value.
using Written = std::pair<u32, u32>;

// Any thread may call these, but for `poll`.
struct Host {
  virtual ~Host() = default;
  virtual std::optional<Fetched> fetch(u64 address, u32 mode) = 0;
  virtual bool confirm(u32 suspect, const std::vector<u64>& path) = 0;
  virtual void trace(u64 address, bool ran, const std::vector<Written>& written) = 0;
  // Called now and then by the thread that started the run. It throws to stop it.
  virtual void poll(u64 blocks, u64 instructions) = 0;
};

struct Count {
  u64 executed = 0;
  // With `profiles`: 32-byte sectors of global memory, passes over the banks of shared memory, and how many
  // of those passes were due to conflicts.
  u64 sectors = 0, passes = 0, conflicts = 0;
};

struct Outcome {
  std::optional<Fault> fault;
  std::vector<std::pair<u64, Count>> counts;  // by address, which repeats if it ran in several modes
};

Outcome run(const Launch& launch, Host& host);

}  // namespace gpuasm::emulator
