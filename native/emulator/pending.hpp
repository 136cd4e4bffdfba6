// Asynchronous work of a cluster: what is under way, and who knows that it has completed.
//
// Work moves its bytes when it is issued, but in the name of its queue. A queue has a count in every clock,
// as a warp has, and a warp learns that count only by waiting. So whatever touches the work's memory before
// its wait is unordered with it, however the warps happen to take turns. See `asynchronous.py`.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "emulator/memory.hpp"
#include "emulator/races.hpp"

namespace gpuasm::emulator {

struct Warp;

// The work of a queue up to a count.
struct Mark {
  u32 queue, count;
};

// Where a phased barrier keeps its counts in its 64 bits. They are negated, and the top bit is the phase.
struct BarrierFormat {
  struct Field {
    uint16_t lowest, width;

    u32 get(u64 state) const { return u32(-(state >> lowest) & low_bits(width)); }
    void set(u64& state, u32 count) const {
      state = (state & ~(low_bits(width) << lowest)) | (-u64(count) & low_bits(width)) << lowest;
    }
  };

  Field expected, missing, bytes;
};

// What some work will tell a phased barrier when it completes.
struct Signal {
  Mark after;
  u32 address;
  BarrierFormat format;
  u32 arrivals, bytes;
  Clock clock;
};

class Pending {
 public:
  struct Phases {
    Clock gathered, passed;
    std::set<u32> waiting;  // the warps that have tested this phase
  };

  void reset(u32 cluster_warps);
  bool is_used() const { return !queues_.empty(); }
  bool is_queue(u32 number) const { return number >= warps_; }
  // The warp that a number in a clock stands for, or whose queue it is.
  u32 warp_of(u32 number) const { return is_queue(number) ? queues_[number - warps_].warp : number; }

  // The number of the current warp's queue with this name, and all that has been issued to it.
  Mark issued(Context& context, u32 name);
  void begin(Context& context, u32 name);
  void end(Context& context);
  void commit(Context& context, u32 name, u32 counter);
  void wait(Context& context, u32 counter, u32 left);

  // Global memory has no history, so only work that nobody has waited for yet is known there.
  void note(const Memory::Mapped& region, u64 address, u32 size, const Touch& touch);
  const Touch* rival(const Memory::Mapped& region, u64 address, u32 size, bool writes) const;

  // Lets the oldest work that signals this barrier complete, until its phase changes. See `phases.cpp`.
  void hasten(Context& context, u32 address);

  u32 current = 0;     // the queue whose work is being issued, if any
  u32 idle_polls = 0;  // since anything else happened
  std::map<u32, Phases> barriers;
  std::vector<Signal> signals;  // oldest first

 private:
  struct Range {
    u64 start, end;
    Touch touch;
  };
  struct Queue {
    u32 warp, count = 0;
    std::deque<Range> ranges{};
  };

  // Delivers the signals of the work up to `mark`, among the first `limit`.
  void complete(Context& context, Mark mark, size_t limit);
  void deliver(Context& context, const Signal& signal);

  u32 warps_ = 0, known_before_ = 0;
  std::vector<Queue> queues_;
  std::map<std::pair<u32, u32>, u32> numbers_;                 // by warp and name
  std::map<std::pair<u32, u32>, std::deque<Mark>> committed_;  // by warp and counter
  std::vector<const Memory::Mapped*> regions_[2];              // that work has read, and written
};

}  // namespace gpuasm::emulator
