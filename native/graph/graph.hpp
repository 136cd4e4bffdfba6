// Builds a control-flow graph from what a vendor says about each branch. `program/graph.py` describes it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <vector>

namespace gpuasm::flow {

// In the order of `graph.KINDS`.
enum Kind : uint8_t { kNext, kJump, kCall, kReturn, kEnd };

// Where the instruction at `index` sends control.
struct Transfer {
  uint32_t index = 0;
  Kind kind = kNext;
  bool conditional = true;
  bool leaves = false;            // some target is outside the code, or none is known
  std::vector<uint32_t> targets;  // the indices of those inside
};

struct Block {
  uint32_t first, end;
  Kind kind = kNext;
  bool escapes = false;
  std::vector<uint32_t> successors = {};

  void lead_to(uint32_t block) {
    if (std::find(successors.begin(), successors.end(), block) == successors.end())
      successors.push_back(block);
  }
};

class Graph {
 public:
  Graph() = default;

  // Every index in `transfers` is below `count`.
  Graph(uint32_t count, const std::vector<Transfer>& transfers, bool follow_calls) {
    std::vector<uint32_t> block_at = split(count, transfers);
    std::vector<const Transfer*> ending(blocks.size());
    for (const Transfer& transfer : transfers) ending[block_at[transfer.index]] = &transfer;

    const Transfer goes_on;
    is_inner_call_.resize(blocks.size());
    for (uint32_t number = 0; number < blocks.size(); ++number)
      link(number, ending[number] ? *ending[number] : goes_on, block_at, follow_calls);
    if (!resumptions_.empty()) link_returns();
    sort();
  }

  std::vector<Block> blocks;
  std::vector<uint32_t> roots;
  std::vector<uint32_t> order;  // each block before its successors, except around loops

 private:
  // Makes the blocks, and gives the block of each instruction.
  std::vector<uint32_t> split(uint32_t count, const std::vector<Transfer>& transfers) {
    std::vector<uint8_t> starts(count + 1);
    for (const Transfer& transfer : transfers) {
      starts[transfer.index + 1] = true;
      for (uint32_t target : transfer.targets) starts[target] = true;
    }
    std::vector<uint32_t> block_at(count);
    for (uint32_t index = 0; index < count; ++index) {
      if (index == 0 || starts[index]) blocks.push_back({index, index});
      blocks.back().end = index + 1;
      block_at[index] = blocks.size() - 1;
    }
    return block_at;
  }

  void link(uint32_t number, const Transfer& transfer, const std::vector<uint32_t>& block_at,
            bool follow_calls) {
    Block& block = blocks[number];
    bool is_last = number + 1 == blocks.size();
    bool is_call = transfer.kind == kCall;
    bool is_followed = follow_calls || !is_call;
    block.kind = transfer.kind;
    block.escapes = transfer.kind != kNext && transfer.kind != kEnd && (transfer.leaves || !is_followed);
    if (is_followed) {
      for (uint32_t target : transfer.targets) block.lead_to(block_at[target]);
    }
    if (is_call) {
      is_inner_call_[number] = !block.successors.empty();
      for (uint32_t entry : block.successors) {
        auto& places = resumptions_[entry];
        if (!is_last) places.push_back(number + 1);
      }
    }
    if (transfer.conditional || (is_call && block.escapes)) {
      if (!is_last) block.lead_to(number + 1);
      block.escapes |= is_last;
    }
  }

  // A subroutine's returns lead to the block after each of its calls.
  void link_returns() {
    seen_from_.assign(blocks.size(), UINT32_MAX);
    std::map<uint32_t, std::vector<uint32_t>> returns{{0, returns_of(0)}};
    for (auto& [entry, places] : resumptions_) {
      if (entry != 0) returns[entry] = returns_of(entry);
    }
    for (auto& [entry, places] : resumptions_) {
      for (uint32_t number : returns[entry]) {
        auto& successors = blocks[number].successors;
        bool goes_on = !successors.empty() && successors[0] == number + 1;
        for (uint32_t place : places) {
          if (!goes_on || place != number + 1) successors.push_back(place);
        }
        blocks[number].escapes = false;
      }
    }
    for (uint32_t number : returns[0]) blocks[number].escapes = true;
  }

  // Those of the subroutine at `entry`, and not those of its own callees.
  std::vector<uint32_t> returns_of(uint32_t entry) {
    std::vector<uint32_t> found, pending;
    auto reach = [&](uint32_t number) {
      if (number == blocks.size() || seen_from_[number] == entry) return;
      seen_from_[number] = entry;
      pending.push_back(number);
    };
    reach(entry);
    while (!pending.empty()) {
      uint32_t number = pending.back();
      pending.pop_back();
      if (blocks[number].kind == kReturn) found.push_back(number);
      if (is_inner_call_[number]) {
        reach(number + 1);
      } else {
        for (uint32_t successor : blocks[number].successors) reach(successor);
      }
    }
    return found;
  }

  // Finds the roots, and puts the blocks in reverse postorder.
  void sort() {
    struct Visit {
      uint32_t block, successors_done;
    };
    std::vector<uint8_t> seen(blocks.size());
    std::vector<Visit> stack;
    for (uint32_t root = 0; root < blocks.size(); ++root) {
      if (seen[root]) continue;
      seen[root] = true;
      roots.push_back(root);
      stack.push_back({root, 0});
      while (!stack.empty()) {
        Visit& visit = stack.back();
        auto& successors = blocks[visit.block].successors;
        if (visit.successors_done == successors.size()) {
          order.push_back(visit.block);
          stack.pop_back();
          continue;
        }
        uint32_t next = successors[visit.successors_done++];
        if (!seen[next]) stack.push_back({next, 0});
        seen[next] = true;
      }
    }
    std::reverse(order.begin(), order.end());
  }

  std::vector<uint8_t> is_inner_call_;
  std::map<uint32_t, std::vector<uint32_t>> resumptions_;  // by a subroutine's entry: where its calls go on
  std::vector<uint32_t> seen_from_;
};

}  // namespace gpuasm::flow
