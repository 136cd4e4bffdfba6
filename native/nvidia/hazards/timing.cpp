#include "nvidia/hazards/timing.hpp"

#include <optional>

namespace gpuasm::sass {
namespace {

// The cache does not outlive a switch to another warp, so a use further off reads the register itself.
constexpr uint32_t kReuseReach = 4;

class Search {
 public:
  Search(const Timeline& timeline, const std::function<void(const Dependence&)>& visit)
      : timeline_(timeline), visit_(visit), arrivals_(timeline.graph.blocks.size()) {}

  void start(uint32_t block, uint32_t producer, const Operand& from, int reach) {
    const Step& step = timeline_.steps[producer];
    from_ = &from;
    reach_ = reach;
    ++serial_;
    path_.assign(1, producer);
    follow(block, producer + 1, step.cycles(), timeline_.lasting_guard(step));
  }

 private:
  struct Arrival {
    uint64_t serial = 0;
    int cycles = 0;
  };

  void follow(uint32_t number, uint32_t index, int cycles, Guard guard) {
    const flow::Block& block = timeline_.graph.blocks[number];
    for (; index < block.end && cycles < reach_; ++index) {
      const Step& step = timeline_.steps[index];
      path_.push_back(index);
      bool replaced = false;
      for (const Operand& to : timeline_.operands(step)) {
        if (!to.overlaps(*from_) || !(to.writes || from_->writes)) continue;
        if (exclusive(guard, step.guard) && !to.holds(step.guard / 2)) continue;
        visit_({path_, *from_, to, cycles, timeline_.steps[path_[0]].variable});
        replaced |= to.writes && (step.guard == kAlways || step.guard == guard) && to.first <= from_->first &&
                    to.end() >= from_->end();
      }
      if (replaced) return;
      if (timeline_.changes(step, guard)) guard = kAlways;
      cycles += step.cycles();
    }
    if (cycles >= reach_) return;
    size_t length = path_.size();
    for (uint32_t successor : block.successors) {
      Arrival& arrival = arrivals_[successor];
      if (arrival.serial == serial_ && arrival.cycles <= cycles) continue;
      arrival = {serial_, cycles};
      follow(successor, timeline_.graph.blocks[successor].first, cycles, guard);
      path_.resize(length);
    }
  }

  const Timeline& timeline_;
  const std::function<void(const Dependence&)>& visit_;
  std::vector<Arrival> arrivals_;
  std::vector<uint32_t> path_;
  const Operand* from_ = nullptr;
  int reach_ = 0;
  uint64_t serial_ = 0;
};

std::optional<StaleReuse> stale_reuse(const Timeline& timeline, uint32_t keeper, uint32_t end,
                                      const Operand& kept) {
  std::optional<uint32_t> writer;
  for (uint32_t index = keeper; index < std::min(end, keeper + 1 + kReuseReach); ++index) {
    const Step& step = timeline.steps[index];
    for (const Operand& operand : timeline.operands(step)) {
      if (index == keeper || operand.writes || operand.slot != kept.slot) continue;
      if (!writer || operand.first != kept.first) return std::nullopt;
      if (exclusive(timeline.steps[*writer].guard, step.guard)) return std::nullopt;
      return StaleReuse{keeper, *writer, index, kept.first};
    }
    for (const Operand& operand : timeline.operands(step))
      if (operand.writes && operand.holds(kept.first)) writer = index;
  }
  return std::nullopt;
}

}  // namespace

void visit_dependences(const Timeline& timeline, const std::function<int(uint32_t port)>& reach,
                       const std::function<void(const Dependence&)>& visit) {
  Search search(timeline, visit);
  for (uint32_t number = 0; number < timeline.graph.blocks.size(); ++number) {
    for (uint32_t index = timeline.graph.blocks[number].first; index < timeline.graph.blocks[number].end;
         ++index) {
      const Step& step = timeline.steps[index];
      for (const Operand& from : timeline.operands(step)) {
        bool is_guarded = step.variable && (from.writes || step.reads_late(from));
        if (is_guarded && !step.traits->timed) continue;
        if (int cycles = reach(from.port); cycles > step.cycles()) search.start(number, index, from, cycles);
      }
    }
  }
}

std::vector<StaleReuse> find_stale_reuses(const Timeline& timeline) {
  std::vector<StaleReuse> found;
  for (const flow::Block& block : timeline.graph.blocks)
    for (uint32_t index = block.first; index < block.end; ++index)
      for (const Operand& kept : timeline.operands(timeline.steps[index]))
        if (kept.reused && kept.whole)
          if (auto stale = stale_reuse(timeline, index, block.end, kept)) found.push_back(*stale);
  return found;
}

}  // namespace gpuasm::sass
