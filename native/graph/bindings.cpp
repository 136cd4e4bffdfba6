// The Python module gpuasm.program._graph. Its stub, _graph.pyi, documents it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "graph/graph.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace gpuasm::flow {
namespace {

using Row = std::tuple<uint32_t, uint8_t, bool, bool, std::vector<uint32_t>>;

nb::tuple build(uint32_t count, std::vector<Row> rows, bool follow_calls) {
  std::vector<Transfer> transfers;
  for (auto& [index, kind, conditional, leaves, targets] : rows) {
    bool fits = std::all_of(targets.begin(), targets.end(), [&](uint32_t target) { return target < count; });
    if (!fits || index >= count || kind > kEnd) throw nb::value_error("a transfer is not of this code");
    transfers.push_back({index, Kind(kind), conditional, leaves, std::move(targets)});
  }
  Graph graph(count, transfers, follow_calls);
  std::vector<std::vector<uint32_t>> predecessors(graph.blocks.size());
  for (uint32_t number = 0; number < graph.blocks.size(); ++number) {
    for (uint32_t successor : graph.blocks[number].successors) predecessors[successor].push_back(number);
  }
  nb::list blocks;
  for (uint32_t number = 0; number < graph.blocks.size(); ++number) {
    const Block& block = graph.blocks[number];
    nb::tuple edges = nb::make_tuple(block.successors, predecessors[number], block.escapes);
    blocks.append(nb::make_tuple(block.first, block.end, int(block.kind), edges));
  }
  return nb::make_tuple(blocks, graph.roots, graph.order);
}

}  // namespace
}  // namespace gpuasm::flow

NB_MODULE(_graph, module) {
  module.def("build", gpuasm::flow::build, "count"_a, "transfers"_a, "follow_calls"_a);
}
