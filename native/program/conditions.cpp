// Finds the branches that test one condition: the same flag, or a flag that the same function of the same
// registers has set.
#include <map>
#include <tuple>

#include "program/paths.hpp"

namespace gpuasm::flow {
namespace {

constexpr size_t kMaxConditions = 64;

// A flag, and the function and operands that set it, if they are known.
using Key = std::tuple<int, int, uint64_t>;

struct Tested {
  std::vector<Registers> inputs;
  std::vector<std::pair<uint32_t, bool>>
      branches;  // a node, and whether it branches if the condition is true
};

// The instruction that gives a flag its value at the end of a node, if its inputs still have theirs.
const Word* setter(const Paths& paths, const Node& node, const Registers& flag) {
  uint32_t step = node.end - 1;
  while (step > node.first && !paths.steps[step]->writes(flag)) --step;
  const Word& word = *paths.steps[step];
  if (!word.operation || word.operation->function == kNone) return nullptr;
  bool sets_all = false;
  for (const Usage& use : word.uses) {
    sets_all |= use.access & kWrites && use.first <= flag.first && flag.end <= use.end;
    for (uint32_t later = step; use.access & kReads && later < node.end; ++later) {
      if (paths.steps[later]->writes(use)) return nullptr;
    }
  }
  return sets_all ? &word : nullptr;
}

std::map<Key, Tested> tested_conditions(const Paths& paths) {
  std::map<Key, Tested> tested;
  for (uint32_t number = 0; number < paths.nodes.size(); ++number) {
    const Node& node = paths.nodes[number];
    const Operation* branch = paths.steps[node.end - 1]->operation;
    if (!branch || !branch->flag.count()) continue;
    Tested& direct = tested[{branch->flag.first, kNone, 0}];
    if (direct.inputs.empty()) direct.inputs = {branch->flag};
    direct.branches.emplace_back(number, branch->is_taken_if_set);

    const Word* word = setter(paths, node, branch->flag);
    if (!word) continue;
    const Operation& operation = *word->operation;
    Tested& derived =
        tested[{branch->flag.first, operation.function, (word->bits & ~operation.opcode_mask).limb[0]}];
    for (const Usage& use : word->uses) {
      if (use.access & kReads && derived.branches.empty()) derived.inputs.push_back(use);
    }
    derived.branches.emplace_back(number, branch->is_taken_if_set != operation.is_negated);
  }
  return tested;
}

}  // namespace

void find_conditions(Paths& paths, const Vocabulary& vocabulary) {
  std::map<Key, Tested> tested = tested_conditions(paths);
  std::vector<const Tested*> repeated;
  for (auto& [key, condition] : tested) {
    if (condition.branches.size() > 1) repeated.push_back(&condition);
  }
  if (repeated.empty()) return;
  std::stable_sort(repeated.begin(), repeated.end(),
                   [](const Tested* a, const Tested* b) { return a->branches.size() > b->branches.size(); });
  repeated.resize(std::min(repeated.size(), kMaxConditions));

  std::vector<uint64_t> dependents(kRegisters);
  uint32_t zones = 0;  // that hold any input
  for (size_t number = 0; number < repeated.size(); ++number) {
    uint64_t bit = 1ull << number;
    for (const Registers& range : repeated[number]->inputs) {
      zones |= vocabulary.zones_of(range.first, range.end);
      for (int reg = range.first; reg < range.end; ++reg) dependents[reg] |= bit;
    }
    for (auto [branch, is_taken_if_true] : repeated[number]->branches) {
      const Node& node = paths.nodes[branch];
      for (uint32_t at = node.first_edge; at < node.end_edge; ++at) {
        Edge& edge = paths.edges[at];
        (edge.is_taken == is_taken_if_true ? edge.tells.yes : edge.tells.no) |= bit;
      }
    }
  }
  for (Node& node : paths.nodes) {
    if (node.calls_unknown_code()) node.changes = ~0ull;
    for (uint32_t step = node.first; step < node.end; ++step) {
      if (paths.steps[step]->is(vocabulary.writes_any)) node.changes = ~0ull;
      if (!(paths.steps[step]->written & zones)) continue;
      for (const Usage& use : paths.steps[step]->uses) {
        for (int reg = use.first; use.access & kWrites && reg < use.end; ++reg)
          node.changes |= dependents[reg];
      }
    }
  }
}

}  // namespace gpuasm::flow
