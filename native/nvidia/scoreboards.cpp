#include "nvidia/scoreboards.hpp"

#include <array>
#include <bitset>
#include <tuple>

namespace gpuasm::sass {
namespace {

constexpr uint8_t kMaxAge = 63;
constexpr size_t kCleaningSize = 64;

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
  auto key() const { return std::tie(reg, writes, queue, scoreboards, guard); }
};

using State = std::vector<Pending>;

// Sorts the state and merges alike entries. The youngest is the last to finish, so it stands for them.
void normalise(State& state) {
  std::stable_sort(state.begin(), state.end(), [](auto& a, auto& b) { return a.key() < b.key(); });
  size_t kept = 0;
  for (const Pending& pending : state) {
    if (!kept || state[kept - 1].key() != pending.key()) {
      state[kept++] = pending;
      continue;
    }
    Pending& twin = state[kept - 1];
    for (int i = 0; i < kScoreboards; ++i) twin.age[i] = std::min(twin.age[i], pending.age[i]);
    twin.producer = std::max(twin.producer, pending.producer);
    twin.later |= pending.later, twin.overtaken |= pending.overtaken, twin.has_met |= pending.has_met;
  }
  state.resize(kept);
}

// Adds `other` to a normalised state, and tells whether that changed it.
bool join(State& state, const State& other) {
  State before = state;
  state.insert(state.end(), other.begin(), other.end());
  normalise(state);
  return !std::equal(state.begin(), state.end(), before.begin(), before.end(), [](auto& a, auto& b) {
    return a.key() == b.key() && a.age == b.age && a.later == b.later && a.overtaken == b.overtaken &&
           a.has_met == b.has_met;
  });
}

class Walk {
 public:
  Walk(const Program& program, bool chains, State state, std::vector<Race>& races)
      : program_(program), chains_(chains), state_(std::move(state)), races_(races) {
    index_registers();
  }

  State through(const Block& block) && {
    for (uint32_t index = block.first; index < block.end; ++index) step(index);
    return std::move(state_);
  }

 private:
  void step(uint32_t index) {
    const Instruction& instruction = program_.instructions[index];
    if (instruction.waits) release(instruction.waits);
    for (const Operand& operand : program_.operands(instruction))
      while (const Pending* pending = blocker(instruction, operand)) report(*pending, index, operand);
    for (const Operand& operand : program_.operands(instruction))
      if (operand.writes && operand.file >= kPredicate) forget_guard(operand);
    if (instruction.meets) meet(instruction.traits.read_queue);
    if (instruction.blocks)
      drop([&](auto& p) { return !p.writes && p.queue == instruction.traits.read_queue; });
    if (instruction.lingers()) issue(index, instruction);
    count(index, instruction.read_barrier, /*finished=*/false);
    count(index, instruction.write_barrier, /*finished=*/true);
    // Sources that are never overwritten are never waited for, and would pile up.
    if (state_.size() > next_cleaning_) {
      normalise(state_);
      next_cleaning_ = 2 * state_.size() + kCleaningSize;
    }
    if (instruction.drains) release(instruction.drains);
    if (int counted = instruction.counted; counted != kNoScoreboard) {
      for (Pending& p : state_) p.overtaken |= (p.later & ~p.scoreboards) >> counted & 1;
      drop([&](auto& p) { return p.scoreboards >> counted & 1 && p.age[counted] >= instruction.allowed; });
    }
  }

  const Pending* blocker(const Instruction& instruction, const Operand& operand) const {
    bool may_block = false;
    for (int reg = operand.first; reg < operand.end(); ++reg)
      may_block |= written_[reg] || (operand.writes && read_[reg]);
    if (!may_block) return nullptr;
    const Traits& traits = instruction.traits;
    for (auto pending = state_.rbegin(); pending != state_.rend(); ++pending) {
      if (!operand.holds(pending->reg) || !(pending->writes || operand.writes)) continue;
      bool is_guard = instruction.guard / 2 == pending->reg;
      if (exclusive(pending->guard, instruction.guard) && !is_guard) continue;
      // A queue that reads its own results in order, as accumulations do, has one number for both.
      bool accumulates = traits.read_queue == traits.write_queue && !(chains_ && traits.timed);
      if (pending->precedes(traits) && (operand.writes || accumulates)) continue;
      return &*pending;
    }
    return nullptr;
  }

  void report(Pending pending, uint32_t consumer, const Operand& operand) {
    races_.push_back({pending.producer, consumer, pending.reg, pending.writes, operand.writes,
                      pending.scoreboards, pending.overtaken, pending.has_met});
    if (pending.scoreboards) return release(pending.scoreboards & -pending.scoreboards);
    drop([&](auto& p) { return p.producer == pending.producer && (pending.writes || !p.writes); });
  }

  void issue(uint32_t index, const Instruction& instruction) {
    Guard guard = program_.changes(instruction, instruction.guard) ? kAlways : instruction.guard;
    for (const Operand& operand : program_.operands(instruction)) {
      if (!operand.writes && !instruction.reads_late(operand)) continue;
      uint8_t queue = operand.writes ? instruction.traits.write_queue : instruction.traits.read_queue;
      for (uint16_t reg = operand.first; reg < operand.end(); ++reg) {
        state_.push_back({reg, operand.writes, queue, 0, guard, index});
        (operand.writes ? written_ : read_)[reg] = true;
      }
    }
    newest_ = index;
  }

  // The instruction adds a count to a scoreboard, which drops when it has read its sources or `finished`.
  void count(uint32_t index, int scoreboard, bool finished) {
    if (scoreboard == kNoScoreboard) return;
    const Traits& traits = program_.instructions[index].traits;
    for (Pending& pending : state_) {
      bool is_own = pending.producer == index && newest_ == index;
      bool is_early = is_own && traits.early_predicate && pending.reg >= kFileStarts[kPredicate];
      pending.later |= (pending.producer != index) << scoreboard;
      if (pending.scoreboards >> scoreboard & 1) {
        pending.age[scoreboard] += pending.age[scoreboard] < kMaxAge;
      } else if ((is_own || pending.precedes(traits)) && (finished || is_early || !pending.writes)) {
        pending.scoreboards |= 1 << scoreboard;
      }
    }
  }

  void meet(uint8_t queue) {
    for (Pending& pending : state_)
      pending.has_met |= pending.queue && program_.instructions[pending.producer].traits.read_queue == queue;
  }

  void forget_guard(const Operand& predicates) {
    for (Pending& pending : state_)
      if (predicates.holds(pending.guard / 2)) pending.guard = kAlways;
  }

  void release(uint8_t scoreboards) {
    for (Pending& pending : state_) pending.overtaken |= pending.later & scoreboards;
    drop([&](auto& pending) { return pending.scoreboards & scoreboards; });
  }

  template <class Test>
  void drop(Test test) {
    state_.erase(std::remove_if(state_.begin(), state_.end(), test), state_.end());
    index_registers();
  }

  void index_registers() {
    written_.reset(), read_.reset();
    for (const Pending& pending : state_) (pending.writes ? written_ : read_)[pending.reg] = true;
  }

  const Program& program_;
  const bool chains_;
  State state_;
  std::vector<Race>& races_;
  std::bitset<kRegisters> written_, read_;
  uint32_t newest_ = UINT32_MAX;
  size_t next_cleaning_ = kCleaningSize;
};

}  // namespace

std::vector<Race> find_races(const Program& program, bool chains) {
  size_t count = program.blocks.size();
  std::vector<State> states(count);
  std::vector<std::vector<Race>> by_block(count);
  std::vector<bool> queued(count, true);
  for (bool changed = true; changed;) {
    changed = false;
    for (uint32_t number : program.order) {
      if (!queued[number]) continue;
      queued[number] = false;
      by_block[number].clear();
      const Block& block = program.blocks[number];
      State state = Walk(program, chains, states[number], by_block[number]).through(block);
      for (uint32_t successor : block.successors)
        if (join(states[successor], state)) changed = queued[successor] = true;
    }
  }
  std::vector<Race> races;
  for (auto& found : by_block) races.insert(races.end(), found.begin(), found.end());
  return races;
}

}  // namespace gpuasm::sass
