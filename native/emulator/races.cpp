#include "emulator/races.hpp"

namespace gpuasm::emulator {
namespace {

bool is_before(const Touch& touch, const Clock& clock) { return touch.count <= clock.counts[touch.warp]; }

void note_use(Touch (&uses)[2], const Touch& touch, const Clock& clock) {
  if (is_before(uses[0], clock))
    uses[0] = touch;
  else if (is_before(uses[1], clock))
    uses[1] = touch;
}

u64 warp_bit(const Touch& touch) { return lane_bit(touch.warp % 64); }

}  // namespace

void Races::reset(size_t bytes) { cells_.assign((bytes + 3) / 4, Cell()); }

// Calls `visit(cell, offset in the access, size)`.
template <class Visit>
void Races::each_cell(u32 address, u32 size, Visit visit) {
  for (u32 done = 0; done < size;) {
    u32 word = (address + done) / 4, byte = (address + done) % 4;
    if (!cells_[word].bytes && !byte && size - done >= 4) {
      visit(cells_[word], done, 4);
      done += 4;
      continue;
    }
    if (!cells_[word].bytes) {
      Cell whole = cells_[word];
      cells_[word].bytes = cells_.size();
      cells_.insert(cells_.end(), 4, whole);
    }
    visit(cells_[cells_[word].bytes + byte], done, 1);
    done += 1;
  }
}

Races::Verdict Races::read(u32 address, u32 size, const Touch& touch, const Clock& clock) {
  Verdict verdict;
  each_cell(address, size, [&](Cell& cell, u32, u32) {
    if (!is_before(cell.change, clock) && !(cell.writers & warp_bit(touch))) {
      if (cell.change.kind == Touch::kSignal)
        verdict.saw_signal = true;
      else
        verdict.rival = cell.change;
    }
    note_use(cell.uses, touch, clock);
  });
  return verdict;
}

Races::Verdict Races::write(u32 address, u32 size, const Touch& touch, const Clock& clock, const u8* old,
                            const u8* fresh) {
  Verdict verdict;
  auto conflicts = [&](const Touch& other) {
    if (is_before(other, clock)) return false;
    if (other.kind == Touch::kRead) return touch.kind != Touch::kSignal;
    return touch.kind == Touch::kWrite || other.kind == Touch::kWrite;
  };
  each_cell(address, size, [&](Cell& cell, u32 offset, u32 count) {
    if (verdict.rival) return;
    if (!std::memcmp(old + offset, fresh + offset, count)) {
      // It changes nothing, but would if another change came first.
      note_use(cell.uses, touch, clock);
      if (touch.kind == Touch::kWrite) cell.writers |= warp_bit(touch);
      return;
    }
    for (const Touch* other : {&cell.uses[1], &cell.uses[0], &cell.change})
      if (conflicts(*other)) verdict.rival = *other;
    if (!verdict.rival) cell = {touch, {}, 0, 0};
  });
  return verdict;
}

}  // namespace gpuasm::emulator
