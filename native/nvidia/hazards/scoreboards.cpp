#include "nvidia/hazards/scoreboards.hpp"

#include <array>

namespace gpuasm::sass {
namespace {

constexpr uint8_t kMaxAge = 63;
constexpr size_t kCleaningSize = 64;
constexpr int kSortsOfWork = 8;

// A register that an instruction has yet to write or read.
struct Pending {
  uint16_t reg;
  bool writes;
  uint8_t queue;
  // Its own scoreboards, and those of later instructions that finish after it.
  uint8_t scoreboards;
  Guard guard;
  uint32_t producer;
  // For each of `scoreboards`, how many counts have been added behind its own.
  std::array<uint8_t, kScoreboards> age = {};
  // The scoreboards of all later instructions, and whether one of those was waited for.
  uint8_t later = 0;
  bool overtaken = false;
  // Whether it keeps its order in the queue of a BAR that has passed.
  bool has_met = false;

  // Whether an instruction with these traits stands behind it in its queue.
  bool precedes(const Traits& traits) const {
    return queue && queue == (writes ? traits.write_queue : traits.read_queue);
  }

  uint64_t key() const {
    return uint64_t(reg) << 40 | uint64_t(writes) << 32 | uint32_t(queue) << 24 | scoreboards << 16 | guard;
  }

  // Takes in one with the same key, and tells whether that matters to a later step. The youngest producer
  // is the last to finish, so it stands for both.
  bool absorb(const Pending& twin) {
    bool changed = (twin.later & ~later) || (twin.overtaken && !overtaken) || (twin.has_met && !has_met);
    for (int i = 0; i < kScoreboards; ++i) {
      changed |= twin.age[i] < age[i];
      age[i] = std::min(age[i], twin.age[i]);
    }
    producer = std::max(producer, twin.producer);
    later |= twin.later;
    overtaken |= twin.overtaken;
    has_met |= twin.has_met;
    return changed;
  }
};

using State = std::vector<Pending>;

bool by_key(const Pending& a, const Pending& b) { return a.key() < b.key(); }

// Sorts the state, and merges alike entries.
void normalise(State& state) {
  if (!std::is_sorted(state.begin(), state.end(), by_key)) std::sort(state.begin(), state.end(), by_key);
  size_t kept = 0;
  for (const Pending& pending : state) {
    if (kept && state[kept - 1].key() == pending.key()) {
      state[kept - 1].absorb(pending);
    } else {
      state[kept++] = pending;
    }
  }
  state.resize(kept);
}

// Adds one normalised state to another, and tells whether that changed it.
bool join(State& state, const State& other) {
  size_t known = state.size(), at = 0;
  bool changed = false;
  for (const Pending& pending : other) {
    while (at < known && by_key(state[at], pending)) ++at;
    if (at < known && state[at].key() == pending.key()) {
      changed |= state[at].absorb(pending);
    } else {
      state.push_back(pending);
    }
  }
  std::inplace_merge(state.begin(), state.begin() + known, state.end(), by_key);
  return changed || state.size() > known;
}

// Carries a state through one block.
class Walk {
 public:
  Walk(const Timeline& timeline, bool chains) : timeline_(timeline), chains_(chains) {}

  // The result is normalised, and lasts until the next call.
  const State& through(const flow::Block& block, const State& start, std::vector<Race>& races) {
    state_ = start;
    races_ = &races;
    next_cleaning_ = kCleaningSize;
    newest_ = UINT32_MAX;
    index_registers();
    for (uint32_t index = block.first; index < block.end; ++index) take(index);
    normalise(state_);
    return state_;
  }

 private:
  void take(uint32_t index) {
    const Step& step = timeline_.steps[index];
    if (!state_.empty()) look_for_races(index, step);
    if (step.lingers()) issue(index, step);
    if (step.until_done | step.until_read) start_work(index, step);
    if (step.read_barrier != kNoScoreboard) count(index, step.read_barrier, /*finished=*/false);
    if (step.write_barrier != kNoScoreboard) count(index, step.write_barrier, /*finished=*/true);
    // Sources that are never overwritten are never waited for, and would pile up.
    if (state_.size() > next_cleaning_) {
      normalise(state_);
      next_cleaning_ = 2 * state_.size() + kCleaningSize;
    }
    if (step.drains) release(step.drains);
    if (step.counted != kNoScoreboard) count_down(step.counted, step.allowed);
  }

  void look_for_races(uint32_t index, const Step& step) {
    if (step.waits) release(step.waits);
    for (const Operand& operand : timeline_.operands(step)) {
      while (const Pending* pending = blocker(step, operand)) report(*pending, index, operand.writes);
    }
    while (const Pending* pending = awaited(step)) report(*pending, index, /*writes=*/false);
    for (const Operand& operand : timeline_.operands(step)) {
      if (operand.writes && operand.file >= kPredicate) forget_guard(operand);
    }
    uint8_t queue = step.traits->read_queue;
    if (step.traits->meets) meet(queue);
    if (step.traits->blocks) drop([&](auto& pending) { return !pending.writes && pending.queue == queue; });
  }

  const Pending* blocker(const Step& step, const Operand& operand) const {
    bool may_block = false;
    for (int reg = operand.first; reg < operand.end(); ++reg)
      may_block |= written_[reg] || (operand.writes && read_[reg]);
    if (!may_block) return nullptr;
    const Traits& traits = *step.traits;
    // A queue that reads its own results in order, as accumulations do, has one number for both.
    bool accumulates = traits.read_queue == traits.write_queue && !(chains_ && traits.timed);
    for (auto pending = state_.rbegin(); pending != state_.rend(); ++pending) {
      if (!operand.holds(pending->reg) || !(pending->writes || operand.writes)) continue;
      bool is_guard = step.guard / 2 == pending->reg;
      if (exclusive(pending->guard, step.guard) && !is_guard) continue;
      if (pending->precedes(traits) && (operand.writes || accumulates)) continue;
      return &*pending;
    }
    return nullptr;
  }

  // Unfinished work of a sort that the step must wait for.
  const Pending* awaited(const Step& step) const {
    if (!step.awaits) return nullptr;
    for (auto pending = state_.rbegin(); pending != state_.rend(); ++pending) {
      if (pending->reg >= kRegisters && step.awaits >> (pending->reg - kRegisters) & 1) return &*pending;
    }
    return nullptr;
  }

  void report(Pending pending, uint32_t consumer, bool writes) {
    races_->push_back({pending.producer, consumer, pending.reg, pending.writes, writes, pending.scoreboards,
                       pending.overtaken, pending.has_met});
    if (pending.scoreboards) {
      release(pending.scoreboards & -pending.scoreboards);
    } else {
      drop([&](auto& other) {
        return other.producer == pending.producer && (pending.writes || !other.writes);
      });
    }
  }

  void issue(uint32_t index, const Step& step) {
    Guard guard = timeline_.lasting_guard(step);
    for (const Operand& operand : timeline_.operands(step)) {
      if (!operand.writes && !step.reads_late(operand)) continue;
      uint8_t queue = operand.writes ? step.traits->write_queue : step.traits->read_queue;
      for (uint16_t reg = operand.first; reg < operand.end(); ++reg) {
        state_.push_back({reg, operand.writes, queue, 0, guard, index});
        (operand.writes ? written_ : read_)[reg] = true;
      }
    }
    newest_ = index;
  }

  void start_work(uint32_t index, const Step& step) {
    if (step.stall == 0 && !step.lingers()) return;
    for (int sort = 0; sort < kSortsOfWork; ++sort) {
      uint16_t reg = kRegisters + sort;
      if (step.until_done >> sort & 1)
        state_.push_back({reg, true, step.traits->write_queue, 0, kAlways, index});
      if (step.until_read >> sort & 1)
        state_.push_back({reg, false, step.traits->read_queue, 0, kAlways, index});
    }
    newest_ = index;
  }

  // The instruction adds a count to a scoreboard, which drops when it has read its sources or `finished`.
  void count(uint32_t index, int scoreboard, bool finished) {
    const Traits& traits = *timeline_.steps[index].traits;
    for (Pending& pending : state_) {
      bool is_own = pending.producer == index && newest_ == index;
      bool is_predicate = pending.reg >= kFileStarts[kPredicate] && pending.reg < kRegisters;
      bool is_early = is_own && traits.early_predicate && is_predicate;
      pending.later |= (pending.producer != index) << scoreboard;
      if (pending.scoreboards >> scoreboard & 1) {
        pending.age[scoreboard] += pending.age[scoreboard] < kMaxAge;
      } else if ((is_own || pending.precedes(traits)) && (finished || is_early || !pending.writes)) {
        pending.scoreboards |= 1 << scoreboard;
      }
    }
  }

  // A DEPBAR waits until at most `allowed` counts are left on a scoreboard.
  void count_down(int scoreboard, int allowed) {
    for (Pending& pending : state_)
      pending.overtaken |= (pending.later & ~pending.scoreboards) >> scoreboard & 1;
    drop([&](auto& pending) {
      return pending.scoreboards >> scoreboard & 1 && pending.age[scoreboard] >= allowed;
    });
  }

  void meet(uint8_t queue) {
    for (Pending& pending : state_)
      pending.has_met |= pending.queue && timeline_.steps[pending.producer].traits->read_queue == queue;
  }

  void forget_guard(const Operand& predicates) {
    for (Pending& pending : state_) {
      if (predicates.holds(pending.guard / 2)) pending.guard = kAlways;
    }
  }

  void release(uint8_t scoreboards) {
    for (Pending& pending : state_) pending.overtaken |= pending.later & scoreboards;
    drop([&](auto& pending) { return pending.scoreboards & scoreboards; });
  }

  template <class Test>
  void drop(Test test) {
    auto kept = std::remove_if(state_.begin(), state_.end(), test);
    if (kept == state_.end()) return;
    state_.erase(kept, state_.end());
    index_registers();
  }

  void index_registers() {
    written_.reset();
    read_.reset();
    for (const Pending& pending : state_) (pending.writes ? written_ : read_)[pending.reg] = true;
  }

  const Timeline& timeline_;
  const bool chains_;
  State state_;
  std::vector<Race>* races_ = nullptr;
  std::bitset<kRegisters + kSortsOfWork> written_, read_;  // the registers of `state_`
  uint32_t newest_ = UINT32_MAX;
  size_t next_cleaning_ = kCleaningSize;
};

}  // namespace

std::vector<Race> find_races(const Timeline& timeline, bool chains) {
  const flow::Graph& graph = timeline.graph;
  size_t count = graph.blocks.size();
  std::vector<State> states(count);
  std::vector<std::vector<Race>> by_block(count);
  std::vector<bool> queued(count, true);
  Walk walk(timeline, chains);
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t number : graph.order) {
      if (!queued[number]) continue;
      queued[number] = false;
      by_block[number].clear();
      const State& state = walk.through(graph.blocks[number], states[number], by_block[number]);
      for (uint32_t successor : graph.blocks[number].successors) {
        if (join(states[successor], state)) changed = queued[successor] = true;
      }
    }
  }
  std::vector<Race> races;
  for (auto& found : by_block) races.insert(races.end(), found.begin(), found.end());
  return races;
}

}  // namespace gpuasm::sass
