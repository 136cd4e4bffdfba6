#include "nvidia/decode/stack.hpp"

namespace gpuasm::sass {
namespace {

// How far the pointer lies below its place at the entry, if all paths agree.
using Depth = std::optional<int64_t>;

Depth after(Depth depth, const PointerChange& change) {
  if (change.loads_top) return 0;
  return depth && change.step ? Depth(*depth - *change.step) : std::nullopt;
}

std::vector<Depth> depths_at_starts(const flow::Graph& graph,
                                    const std::map<uint32_t, PointerChange>& changes) {
  std::vector<Depth> starts(graph.blocks.size());
  std::vector<bool> is_reached(starts.size());
  std::vector<uint32_t> pending = graph.roots;
  for (uint32_t root : graph.roots) is_reached[root] = true;
  starts[0] = 0;
  while (!pending.empty()) {
    const flow::Block& block = graph.blocks[pending.back()];
    Depth depth = starts[pending.back()];
    pending.pop_back();
    for (auto at = changes.lower_bound(block.first); at != changes.end() && at->first < block.end; ++at)
      depth = after(depth, at->second);
    for (uint32_t next : block.successors) {
      if (is_reached[next] && (!starts[next] || starts[next] == depth)) continue;
      starts[next] = is_reached[next] ? std::nullopt : depth;
      is_reached[next] = true;
      pending.push_back(next);
    }
  }
  return starts;
}

}  // namespace

Stack follow_stack(const Decoded& decoded, const std::map<uint32_t, PointerChange>& changes) {
  Stack stack;
  flow::Graph graph = decoded.graph(/*follow_calls=*/false);
  if (graph.blocks.empty()) return stack;
  std::vector<Depth> starts = depths_at_starts(graph, changes);
  auto change = changes.begin();
  auto access = decoded.stack_accesses.begin();
  for (size_t number = 0; number < starts.size(); ++number) {
    const flow::Block& block = graph.blocks[number];
    Depth depth = starts[number];
    for (uint32_t index = block.first; index < block.end; ++index) {
      if (access != decoded.stack_accesses.end() && access->index == index) {
        if (depth) stack.strays.push_back({index, access->start - *depth, access->end - *depth});
        ++access;
      }
      if (change != changes.end() && change->first == index) {
        depth = after(depth, change++->second);
        stack.frame = std::max(stack.frame, depth.value_or(0));
        stack.is_dynamic |= !depth;
      }
    }
    if (block.kind == flow::kReturn && depth.value_or(0)) stack.unbalanced.push_back(block.end - 1);
  }
  auto is_inside = [&](const Extent& each) { return each.start >= -stack.frame && each.end <= 0; };
  stack.strays.erase(std::remove_if(stack.strays.begin(), stack.strays.end(), is_inside), stack.strays.end());
  return stack;
}

}  // namespace gpuasm::sass
