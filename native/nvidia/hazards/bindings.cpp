// The Python module gpuasm.nvidia.hazards._pipeline. Its stub, _pipeline.pyi, documents it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "bindings/python.hpp"
#include "nvidia/hazards/answers.hpp"
#include "nvidia/hazards/scoreboards.hpp"
#include "nvidia/hazards/timing.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace gpuasm::sass {
namespace {

// No path is followed further than this, whatever a latency file says.
constexpr int kMaxReach = kDrainCycles;
// The flags of an operation's habit, as `pipeline.py` gives them.
constexpr int kVariable = 1, kOptional = 2, kUnfamiliar = 4;

// The Python functions are passed to every call, so that no cycle holds them.
struct Habits {
  Answers<12> by_operation;
};

struct Latencies {
  Answers<13> reaches;
  Answers<16> by_pair;
};

// For code that has released the GIL.
template <class... Numbers>
int ask(nb::handle function, Numbers... numbers) {
  nb::gil_scoped_acquire python;
  return std::clamp(nb::cast<int>(function(numbers...)), 0, kMaxReach);
}

uint32_t pair_key(const Dependence& dependence) {
  return uint32_t(dependence.from.port) << 16 | dependence.to.port;
}

void make_timeline(Timeline* place, const Decoded& decoded, Habits& habits, nb::handle habit_of) {
  Timeline timeline{&decoded, {}, {}};
  nb::gil_scoped_release native;
  timeline.steps.reserve(decoded.instructions.size());
  for (const Instruction& instruction : decoded.instructions) {
    int operation = instruction.traits->operation;
    int habit = habits.by_operation.get(operation, [&] { return ask(habit_of, operation); });
    timeline.steps.push_back(
        {instruction, bool(habit & kVariable), bool(habit & kOptional), bool(habit & kUnfamiliar)});
  }
  timeline.settle_optional(false);
  timeline.graph = decoded.graph();
  new (place) Timeline(std::move(timeline));
}

Timeline along(const Timeline& whole, const std::vector<uint32_t>& path) {
  Timeline straight{whole.decoded, {}, flow::Graph(path.size(), {}, false)};
  for (uint32_t index : path) straight.steps.push_back(whole.steps.at(index));
  return straight;
}

void reschedule(Timeline& timeline, size_t index, nb::bytes word) {
  timeline.steps.at(index).set_scheduling(Bits::load(static_cast<const uint8_t*>(word.data()), word.size()));
}

void order(Timeline& timeline, size_t index, uint8_t until_done, uint8_t until_read, uint8_t awaits) {
  Step& step = timeline.steps.at(index);
  step.until_done |= until_done;
  step.until_read |= until_read;
  step.awaits |= awaits;
}

nb::list races(const Timeline& timeline, bool chains) {
  std::vector<Race> found;
  {
    nb::gil_scoped_release native;
    found = find_races(timeline, chains);
  }
  nb::list rows;
  for (const Race& race : found)
    rows.append(nb::make_tuple(race.producer, race.consumer, race.reg, race.producer_writes,
                               race.consumer_writes, race.scoreboards, race.overtaken, race.has_met));
  return rows;
}

auto early(const Timeline& timeline, Latencies& latencies, nb::handle reach_of, nb::handle latency_of) {
  std::vector<std::tuple<std::vector<uint32_t>, int, int, int, int, bool>> found;
  auto reach = [&](uint32_t port) {
    return latencies.reaches.get(port, [&] { return ask(reach_of, port); });
  };
  auto visit = [&](const Dependence& each) {
    int source = each.from.port, sink = each.to.port;
    int needed = latencies.by_pair.get(pair_key(each), [&] { return ask(latency_of, source, sink); });
    int reg = std::max(each.from.first, each.to.first);
    if (each.cycles < needed)
      found.emplace_back(each.path, reg, source, sink, each.cycles, each.has_barriers);
  };
  nb::gil_scoped_release native;
  visit_dependences(timeline, reach, visit);
  return found;
}

nb::list closest(const Timeline& timeline, nb::handle reach_of) {
  struct Least {
    int cycles;
    bool has_barriers;
  };
  std::map<uint32_t, Least> least;
  std::map<uint32_t, int> reaches;
  auto reach = [&](uint32_t port) {
    if (!reaches.count(port)) reaches[port] = ask(reach_of, port);
    return reaches[port];
  };
  visit_dependences(timeline, reach, [&](const Dependence& each) {
    Least& known = least.try_emplace(pair_key(each), Least{each.cycles, each.has_barriers}).first->second;
    known.cycles = std::min(known.cycles, each.cycles);
  });
  nb::list found;
  for (auto [key, row] : least)
    found.append(nb::make_tuple(key >> 16, uint16_t(key), row.cycles, row.has_barriers));
  return found;
}

nb::list tallies(const Timeline& timeline) {
  struct Tally {
    int uses = 0, results = 0, write_barriers = 0, read_barriers = 0, stall = kDrainCycles;
  };
  std::map<int, Tally> by_operation;
  for (const Step& step : timeline.steps) {
    if (!step.valid() || step.guard == kNever) continue;
    Tally& tally = by_operation[step.traits->operation];
    auto operands = timeline.operands(step);
    tally.uses += 1;
    tally.results += std::any_of(operands.begin(), operands.end(), [](auto& each) { return each.writes; });
    tally.write_barriers += step.write_barrier != kNoScoreboard;
    tally.read_barriers += step.read_barrier != kNoScoreboard;
    tally.stall = std::min(tally.stall, step.cycles());
  }
  nb::list found;
  for (auto [operation, tally] : by_operation)
    found.append(nb::make_tuple(operation, tally.uses, tally.results, tally.write_barriers,
                                tally.read_barriers, tally.stall));
  return found;
}

std::vector<uint32_t> hasty_waits(const Timeline& timeline) {
  std::vector<uint32_t> found;
  for (uint32_t index = 0; index + 1 < timeline.steps.size(); ++index) {
    const Step &setter = timeline.steps[index], &next = timeline.steps[index + 1];
    bool is_awaited = next.waits & (1 << setter.write_barrier | 1 << setter.read_barrier);
    if (is_awaited && setter.stall == 1 && setter.valid()) found.push_back(index);
  }
  return found;
}

auto stale_reuses(const Timeline& timeline) {
  nb::gil_scoped_release native;
  std::vector<std::tuple<uint32_t, uint32_t, uint32_t, int>> found;
  for (const StaleReuse& stale : find_stale_reuses(timeline))
    found.emplace_back(stale.keeper, stale.writer, stale.consumer, stale.reg);
  return found;
}

bool is_straight(const Timeline& timeline, uint32_t first, uint32_t last) {
  auto& blocks = timeline.graph.blocks;
  auto block =
      std::partition_point(blocks.begin(), blocks.end(), [&](auto& each) { return each.end <= first; });
  return first < last && block != blocks.end() && last < block->end;
}

}  // namespace
}  // namespace gpuasm::sass

NB_MODULE(_pipeline, module) {
  using namespace gpuasm::sass;
  nb::module_::import_("gpuasm.nvidia.binary._decoded");
  nb::class_<Habits>(module, "Habits").def(nb::init<>());
  nb::class_<Latencies>(module, "Latencies").def(nb::init<>());
  nb::class_<Timeline>(module, "Timeline")
      .def("__init__", make_timeline, "decoded"_a, "habits"_a, "habit_of"_a, nb::keep_alive<1, 2>())
      .def("along", along, "path"_a, nb::keep_alive<0, 1>())
      .def("require_barriers", [](Timeline& timeline) { timeline.settle_optional(true); })
      .def("reschedule", reschedule, "index"_a, "word"_a)
      .def("order", order, "index"_a, "until_done"_a = 0, "until_read"_a = 0, "awaits"_a = 0)
      .def("is_straight", is_straight, "first"_a, "last"_a)
      .def("races", races, "chains"_a)
      .def("early", early, "latencies"_a, "reach_of"_a, "latency_of"_a)
      .def("hasty_waits", hasty_waits)
      .def("stale_reuses", stale_reuses)
      .def("closest", closest, "reach_of"_a)
      .def("tallies", tallies);
}
