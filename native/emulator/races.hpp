// Finds races between warps on a block's shared memory, with vector clocks.
//
// Each warp counts the times that it has let others see its work, and knows the latest count of each other
// warp that it has synchronised with. An access is ordered before a warp's next one if the warp knows the
// count at which it was made.
#pragma once

#include <algorithm>

#include "emulator/op.hpp"

namespace gpuasm::emulator {

// By the warp's number in its cluster. Queues of asynchronous work come after the warps.
struct Clock {
  std::vector<u32> counts;

  void reset(size_t warps) {
    counts.resize(warps);
    std::fill(counts.begin(), counts.end(), 0);
  }
  void learn(const Clock& other) {
    if (counts.size() < other.counts.size()) counts.resize(other.counts.size());
    for (size_t warp = 0; warp < other.counts.size(); ++warp)
      counts[warp] = std::max(counts[warp], other.counts[warp]);
  }
};

struct Touch {
  enum Kind : u8 {
    kRead,
    kWrite,
    kAtomic,
    kSignal,  // a swap or the first write after a fence, which others may poll for
  };

  u32 count = 0;  // of its warp's clock; 0 is before everything
  u32 instruction = 0;
  uint16_t warp = 0;
  u8 lane = 0;
  Kind kind = kRead;
};

class Races {
 public:
  // The bytes of `lanes` neighbouring lanes, `size` for each.
  struct Span {
    u32 address, size;
    int lanes;
  };
  struct Verdict {
    const Touch* rival = nullptr;  // an access that `lane` races with
    int lane = 0;
    bool saw_signal = false;
  };

  void reset(size_t bytes, u32 warps);
  // Note an access, whose first lane `touch` has. A write gives the bytes that are there, and the new ones.
  Verdict read(Span span, const Touch& touch, const Clock& clock);
  Verdict write(Span span, const Touch& touch, const Clock& clock, const u8* old, const u8* fresh);

 private:
  // A word, or a byte of a word that has been accessed in parts.
  struct Cell {
    Touch change;
    Touch uses[2];    // two warps that have relied on the value, which is enough to show a third a race
    u32 bytes = 0;    // where the cells of its bytes are, once it has them
    u64 writers = 0;  // the warps that wrote this same value
  };

  template <class Visit>
  void each_cell(Span span, int lane, Visit visit);
  void split(u32 word);

  u32 stamp(const Touch& touch) const;

  std::vector<Cell> cells_;
  // For each word, the stamp of a read of it that needs no second look, until the word is written.
  std::vector<u32> last_reads_;
  u32 warps_ = 0;
};

}  // namespace gpuasm::emulator
