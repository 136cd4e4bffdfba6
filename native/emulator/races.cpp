#include "emulator/races.hpp"

namespace gpuasm::emulator {
namespace {

bool is_before(const Touch& touch, const u32* known) { return touch.count <= known[touch.warp]; }

void note(Touch& place, const Touch& touch, int lane) {
  place = touch;
  place.lane = lane;
}

// False if there is no room.
bool note_use(Touch (&uses)[2], const Touch& touch, int lane, const u32* known) {
  Touch& place = uses[!is_before(uses[0], known)];
  if (!is_before(place, known)) return false;
  note(place, touch, lane);
  return true;
}

// Whether four words in a row have this value.
bool are_all(const u32* words, u32 value) {
  u32 wanted[] = {value, value, value, value};
  return !std::memcmp(words, wanted, sizeof wanted);
}

u64 warp_bit(const Touch& touch) { return lane_bit(touch.warp % 64); }

}  // namespace

void Races::reset(size_t bytes, u32 warps) {
  cells_.assign((bytes + 3) / 4, Cell());
  last_reads_.assign(cells_.size(), 0);
  warps_ = warps;
}

// Tells a warp and its count from all others. It is 0 for a queue, and where there is no room for both.
u32 Races::stamp(const Touch& touch) const {
  constexpr int kWarpBits = 10;
  bool fits = touch.warp < std::min(warps_, 1u << kWarpBits) && !(touch.count >> (32 - kWarpBits));
  return fits ? touch.count << kWarpBits | touch.warp : 0;
}

void Races::split(u32 word) {
  Cell whole = cells_[word];
  cells_[word].bytes = cells_.size();
  cells_.insert(cells_.end(), 4, whole);
}

// Calls `visit(cell, lane, offset in the span, size)` until that is false.
template <class Visit>
void Races::each_cell(Span span, int lane, Visit visit) {
  u32 done = 0;
  for (u32 end = span.size; span.lanes--; end += span.size, ++lane) {
    while (done < end) {
      u32 word = (span.address + done) / 4, byte = (span.address + done) % 4;
      if (__builtin_expect(!cells_[word].bytes && !byte && end - done >= 4, true)) {
        if (!visit(cells_[word], lane, done, 4)) return;
        done += 4;
      } else {
        if (!cells_[word].bytes) split(word);
        if (!visit(cells_[cells_[word].bytes + byte], lane, done, 1)) return;
        done += 1;
      }
    }
  }
}

Races::Verdict Races::read(Span span, const Touch& touch, const Clock& clock) {
  u32 end = span.address + span.size * span.lanes, own = stamp(touch);
  const u32* stamps = last_reads_.data();
  // Only the words from `low` up to `high` need a look.
  size_t low = span.address / 4, high = (end + 3) / 4;
  if (own) {
    while (low + 4 <= high && are_all(stamps + low, own)) low += 4;
    while (low < high && stamps[low] == own) ++low;
    while (low + 4 <= high && are_all(stamps + high - 4, own)) high -= 4;
    while (low < high && stamps[high - 1] == own) --high;
  }
  Verdict verdict;
  if (low == high || !span.size) return verdict;
  int skipped = (std::max<u32>(4 * low, span.address) - span.address) / span.size;
  int last = (std::min<u32>(4 * high, end) - 1 - span.address) / span.size;
  span = {span.address + skipped * span.size, span.size, last + 1 - skipped};

  const u32* known = clock.counts.data();
  bool is_queue = touch.warp >= warps_;
  each_cell(span, touch.lane + skipped, [&](Cell& cell, int lane, u32, u32) {
    if (!is_before(cell.change, known) && (is_queue || !(cell.writers & warp_bit(touch)))) {
      if (cell.change.kind != Touch::kSignal) {
        verdict = {&cell.change, lane};
        return false;
      }
      verdict.saw_signal = true;
    }
    // An earlier use by this warp at the same count says as much.
    bool is_noted = cell.uses[0].count == touch.count && cell.uses[0].warp == touch.warp;
    // Many queues read a factor at once. The last is kept, as the one most likely to be overtaken.
    if (!is_noted && !note_use(cell.uses, touch, lane, known) && is_queue) note(cell.uses[1], touch, lane);
    return true;
  });
  end = span.address + span.size * span.lanes;
  if (!verdict.rival && !verdict.saw_signal)
    for (u32 word = (span.address + 3) / 4; word < end / 4; ++word) last_reads_[word] = own;
  return verdict;
}

Races::Verdict Races::write(Span span, const Touch& touch, const Clock& clock, const u8* old,
                            const u8* fresh) {
  Verdict verdict;
  const u32* known = clock.counts.data();
  u32 end = span.address + span.size * span.lanes;
  std::fill(last_reads_.begin() + span.address / 4, last_reads_.begin() + (end + 3) / 4, 0);
  auto conflicts = [&](const Touch& other) {
    if (is_before(other, known)) return false;
    if (other.kind == Touch::kRead) return touch.kind != Touch::kSignal;
    return touch.kind == Touch::kWrite || other.kind == Touch::kWrite;
  };
  each_cell(span, touch.lane, [&](Cell& cell, int lane, u32 offset, u32 size) {
    if (size == 4 ? !std::memcmp(old + offset, fresh + offset, 4) : old[offset] == fresh[offset]) {
      if (touch.warp >= warps_ && is_before(cell.change, known)) {
        // Asynchronous work must be waited for, whatever it happens to write.
        note(cell.change, touch, lane);
        cell.writers = 0;
        return true;
      }
      // It changes nothing, but would if another change came first.
      note_use(cell.uses, touch, lane, known);
      if (touch.kind == Touch::kWrite && touch.warp < warps_) cell.writers |= warp_bit(touch);
      return true;
    }
    for (const Touch* other : {&cell.change, &cell.uses[0], &cell.uses[1]}) {
      if (conflicts(*other)) {
        verdict = {other, lane};
        return false;
      }
    }
    cell = Cell();
    note(cell.change, touch, lane);
    return true;
  });
  return verdict;
}

}  // namespace gpuasm::emulator
