#include "nvidia/timing.hpp"

#include <optional>

namespace gpuasm::sass {
namespace {

// The cache does not outlive a switch to another warp, so a use further off reads the register itself.
constexpr uint32_t kReuseReach = 4;

class Search {
 public:
  Search(const Program& program, const std::function<void(const Dependence&)>& visit)
      : program_(program), visit_(visit), arrivals_(program.blocks.size()) {}

  void start(uint32_t block, uint32_t producer, const Operand& from, int reach) {
    const Instruction& instruction = program_.instructions[producer];
    from_ = &from, reach_ = reach, ++serial_;
    path_.assign(1, producer);
    Guard guard = program_.changes(instruction, instruction.guard) ? kAlways : instruction.guard;
    follow(block, producer + 1, instruction.cycles(), guard);
  }

 private:
  struct Arrival {
    uint64_t serial = 0;
    int cycles = 0;
  };

  void follow(uint32_t number, uint32_t index, int cycles, Guard guard) {
    const Block& block = program_.blocks[number];
    for (; index < block.end && cycles < reach_; ++index) {
      const Instruction& instruction = program_.instructions[index];
      path_.push_back(index);
      bool replaced = false;
      for (const Operand& to : program_.operands(instruction)) {
        if (!to.overlaps(*from_) || !(to.writes || from_->writes)) continue;
        if (exclusive(guard, instruction.guard) && !to.holds(instruction.guard / 2)) continue;
        visit_({path_, *from_, to, cycles, program_.instructions[path_[0]].traits.variable});
        replaced |= to.writes && (instruction.guard == kAlways || instruction.guard == guard) &&
                    to.first <= from_->first && to.end() >= from_->end();
      }
      if (replaced) return;
      if (program_.changes(instruction, guard)) guard = kAlways;
      cycles += instruction.cycles();
    }
    if (cycles >= reach_) return;
    size_t length = path_.size();
    for (uint32_t successor : block.successors) {
      Arrival& arrival = arrivals_[successor];
      if (arrival.serial == serial_ && arrival.cycles <= cycles) continue;
      arrival = {serial_, cycles};
      follow(successor, program_.blocks[successor].first, cycles, guard);
      path_.resize(length);
    }
  }

  const Program& program_;
  const std::function<void(const Dependence&)>& visit_;
  std::vector<Arrival> arrivals_;
  std::vector<uint32_t> path_;
  const Operand* from_ = nullptr;
  int reach_ = 0;
  uint64_t serial_ = 0;
};

std::optional<StaleReuse> stale_reuse(const Program& program, uint32_t keeper, uint32_t end,
                                      const Operand& kept) {
  std::optional<uint32_t> writer;
  for (uint32_t index = keeper; index < std::min(end, keeper + 1 + kReuseReach); ++index) {
    const Instruction& instruction = program.instructions[index];
    for (const Operand& operand : program.operands(instruction)) {
      if (index == keeper || operand.writes || operand.slot != kept.slot) continue;
      if (!writer || operand.first != kept.first) return std::nullopt;
      if (exclusive(program.instructions[*writer].guard, instruction.guard)) return std::nullopt;
      return StaleReuse{keeper, *writer, index, kept.first};
    }
    for (const Operand& operand : program.operands(instruction))
      if (operand.writes && operand.holds(kept.first)) writer = index;
  }
  return std::nullopt;
}

}  // namespace

void visit_dependences(const Program& program, const std::function<int(uint32_t port)>& reach,
                       const std::function<void(const Dependence&)>& visit) {
  Search search(program, visit);
  for (uint32_t number = 0; number < program.blocks.size(); ++number) {
    for (uint32_t index = program.blocks[number].first; index < program.blocks[number].end; ++index) {
      const Instruction& instruction = program.instructions[index];
      for (const Operand& from : program.operands(instruction)) {
        bool is_guarded = instruction.traits.variable && (from.writes || instruction.reads_late(from));
        if (is_guarded && !instruction.traits.timed) continue;
        if (int cycles = reach(from.port); cycles > instruction.cycles())
          search.start(number, index, from, cycles);
      }
    }
  }
}

std::vector<StaleReuse> find_stale_reuses(const Program& program) {
  std::vector<StaleReuse> found;
  for (const Block& block : program.blocks)
    for (uint32_t index = block.first; index < block.end; ++index)
      for (const Operand& kept : program.operands(program.instructions[index]))
        if (kept.reused && kept.whole)
          if (auto stale = stale_reuse(program, index, block.end, kept)) found.push_back(*stale);
  return found;
}

}  // namespace gpuasm::sass
