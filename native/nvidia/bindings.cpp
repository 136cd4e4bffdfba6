// The Python module gpuasm.nvidia.hazards._pipeline. Its stub, _pipeline.pyi, documents it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <map>

#include "bindings/python.hpp"
#include "nvidia/scoreboards.hpp"
#include "nvidia/timing.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace gpuasm::sass {
namespace {

// No path is followed further than this, whatever a latency file says.
constexpr int kMaxReach = kDrainCycles;

uint64_t pair_key(const Dependence& dependence) {
  return uint64_t(dependence.from.port) << 32 | dependence.to.port;
}

// The Python object answers each question once. It is passed to every call, so that no cycle holds it.
struct Pipeline {
  explicit Pipeline(const Engine& engine)
      : decoder(engine, [this](std::string_view head) {
          using Row = std::tuple<int, bool, bool, bool, bool, bool, uint8_t, uint8_t, uint8_t>;
          return std::apply([](auto... fields) { return Traits{fields...}; }, nb::cast<Row>(describe(head)));
        }) {}
  Pipeline(const Pipeline&) = delete;

  Decoder decoder;
  nb::handle describe;
  std::vector<int> reaches;
  std::unordered_map<uint64_t, std::tuple<int, int>> latencies;
};

struct Code {
  Pipeline* pipeline;
  Program program;
};

Code decode(Pipeline& pipeline, nb::handle object, nb::handle describe) {
  Buffer code(object, 0);
  pipeline.describe = describe;
  return {&pipeline, pipeline.decoder.decode(code.bytes(), code.size())};
}

auto port(const Pipeline& pipeline, size_t number) {
  const Port& port = pipeline.decoder.ports().at(number);
  return std::tuple(port.operation, kFileNames[port.file], port.writes, port.upper, port.field);
}

template <class Test>
std::vector<uint32_t> indices(const Code& code, Test test) {
  std::vector<uint32_t> found;
  for (uint32_t index = 0; index < code.program.instructions.size(); ++index)
    if (test(code.program.instructions[index])) found.push_back(index);
  return found;
}

void connect(Code& code, std::vector<std::tuple<uint32_t, uint32_t, std::vector<uint32_t>>> blocks,
             std::vector<uint32_t> order) {
  auto are_blocks = [&](auto& numbers) {
    return std::all_of(numbers.begin(), numbers.end(),
                       [&](uint32_t number) { return number < blocks.size(); });
  };
  bool fits = are_blocks(order);
  for (auto& [first, end, successors] : blocks)
    fits &= first < end && end <= code.program.instructions.size() && are_blocks(successors);
  if (!fits) throw nb::value_error("the graph is not of this code");
  code.program.blocks.clear();
  for (auto& [first, end, successors] : blocks)
    code.program.blocks.push_back({first, end, std::move(successors)});
  code.program.order = std::move(order);
}

void reschedule(Code& code, nb::handle object) {
  Buffer words(object, 0);
  auto& instructions = code.program.instructions;
  if (words.size() / kWordBytes != instructions.size()) throw nb::value_error("the code has another size");
  for (size_t i = 0; i < instructions.size(); ++i)
    instructions[i].set_scheduling(words.bytes() + i * kWordBytes);
}

nb::list operands(const Code& code, size_t index) {
  nb::list found;
  for (const Operand& operand : code.program.operands(code.program.instructions.at(index)))
    found.append(nb::make_tuple(operand.first, operand.count, operand.writes));
  return found;
}

nb::list races(const Code& code, bool chains) {
  nb::list found;
  for (const Race& race : find_races(code.program, chains))
    found.append(nb::make_tuple(race.producer, race.consumer, race.reg, race.producer_writes,
                                race.consumer_writes, race.scoreboards, race.overtaken, race.has_met));
  return found;
}

nb::list early(const Code& code, nb::handle reach_of, nb::handle latency_of, bool second) {
  Pipeline& pipeline = *code.pipeline;
  while (pipeline.reaches.size() < pipeline.decoder.ports().size())
    pipeline.reaches.push_back(std::min(nb::cast<int>(reach_of(pipeline.reaches.size())), kMaxReach));
  nb::list found;
  auto visit = [&](const Dependence& d) {
    auto known = pipeline.latencies.find(pair_key(d));
    if (known == pipeline.latencies.end()) {
      auto latency = nb::cast<std::tuple<int, int>>(latency_of(d.from.port, d.to.port));
      known = pipeline.latencies.emplace(pair_key(d), latency).first;
    }
    if (d.cycles >= (second ? std::get<1>(known->second) : std::get<0>(known->second))) return;
    found.append(nb::make_tuple(d.path, std::max(d.from.first, d.to.first), d.from.port, d.to.port, d.cycles,
                                d.has_barriers));
  };
  visit_dependences(code.program, [&](uint32_t port) { return pipeline.reaches[port]; }, visit);
  return found;
}

nb::list closest(const Code& code, int result_reach, int source_reach) {
  auto& ports = code.pipeline->decoder.ports();
  std::unordered_map<uint64_t, std::pair<int, bool>> least;
  visit_dependences(
      code.program,
      [&](uint32_t port) { return std::min(ports[port].writes ? result_reach : source_reach, kMaxReach); },
      [&](const Dependence& d) {
        int& cycles = least.try_emplace(pair_key(d), d.cycles, d.has_barriers).first->second.first;
        cycles = std::min(cycles, d.cycles);
      });
  nb::list found;
  for (auto [key, row] : least) found.append(nb::make_tuple(key >> 32, uint32_t(key), row.first, row.second));
  return found;
}

nb::list habits(const Code& code) {
  struct Habit {
    int count = 0, results = 0, write_barriers = 0, read_barriers = 0, stall = kMaxReach;
  };
  std::map<int, Habit> by_operation;
  for (const Instruction& instruction : code.program.instructions) {
    if (!instruction.valid || instruction.guard == kNever) continue;
    Habit& habit = by_operation[instruction.traits.operation];
    auto operands = code.program.operands(instruction);
    habit.count += 1, habit.stall = std::min(habit.stall, instruction.cycles());
    habit.results +=
        std::any_of(operands.begin(), operands.end(), [](auto& operand) { return operand.writes; });
    habit.write_barriers += instruction.write_barrier != kNoScoreboard;
    habit.read_barriers += instruction.read_barrier != kNoScoreboard;
  }
  nb::list found;
  for (auto [operation, h] : by_operation)
    found.append(nb::make_tuple(operation, h.count, h.results, h.write_barriers, h.read_barriers, h.stall));
  return found;
}

std::vector<uint32_t> hasty_waits(const Code& code) {
  const Instruction* end = code.program.instructions.data() + code.program.instructions.size();
  return indices(code, [&](const Instruction& setter) {
    if (&setter + 1 == end || setter.stall != 1 || !setter.valid) return false;
    return bool((&setter)[1].waits & (1 << setter.write_barrier | 1 << setter.read_barrier));
  });
}

nb::list stale_reuses(const Code& code) {
  nb::list found;
  for (const StaleReuse& stale : find_stale_reuses(code.program))
    found.append(nb::make_tuple(stale.keeper, stale.writer, stale.consumer, stale.reg));
  return found;
}

nb::list misplaced(const Code& code, int limit) {
  nb::list found;
  for (uint32_t index = 0; index < code.program.instructions.size(); ++index) {
    for (const Operand& operand : code.program.operands(code.program.instructions[index])) {
      if (!operand.whole || operand.file > kUniform) continue;
      int start = operand.first - kFileStarts[operand.file];
      int alignment = operand.whole >= 4 && operand.file == kGeneral ? 4 : operand.whole >= 2 ? 2 : 1;
      if (start % alignment || (operand.file == kGeneral && start + operand.whole > limit))
        found.append(nb::make_tuple(index, operand.first, operand.whole, start % alignment ? alignment : 0));
    }
  }
  return found;
}

}  // namespace
}  // namespace gpuasm::sass

NB_MODULE(_pipeline, module) {
  using namespace gpuasm::sass;
  nb::module_::import_("gpuasm.isa._engine");
  nb::class_<Code>(module, "Code")
      .def("transfers", [](Code& code) { return indices(code, [](auto& i) { return i.traits.transfers; }); })
      .def("data", [](Code& code) { return indices(code, [](auto& i) { return !i.valid; }); })
      .def("operations",
           [](Code& code) {
             std::vector<int> found;
             for (auto& i : code.program.instructions) found.push_back(i.valid ? i.traits.operation : -1);
             return found;
           })
      .def("require_barriers", [](Code& code) { code.program.settle_optional(true); })
      .def("connect", connect, "blocks"_a, "order"_a)
      .def("reschedule", reschedule, "code"_a)
      .def("operands", operands, "index"_a)
      .def("races", races, "chains"_a)
      .def("early", early, "reach"_a, "latency"_a, "second"_a)
      .def("hasty_waits", hasty_waits)
      .def("stale_reuses", stale_reuses)
      .def("misplaced", misplaced, "limit"_a)
      .def("closest", closest, "result_reach"_a, "source_reach"_a)
      .def("habits", habits);
  nb::class_<Pipeline>(module, "Pipeline")
      .def(nb::init<const gpuasm::Engine&>(), "engine"_a)
      .def("decode", decode, "code"_a, "describe"_a, nb::keep_alive<0, 1>())
      .def("port", port, "number"_a);
}
