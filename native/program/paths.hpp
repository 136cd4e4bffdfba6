// The paths through a routine. It has fewer that cannot run than the control-flow graph has:
//
// - A block is copied for each chain of calls that reaches it, so a subroutine returns to its own caller. It
//   is also copied for each bank of registers that it may start with.
// - An edge tells which conditions hold along it. A condition keeps its value until a register that it
//   depends on is written, so a walk can refuse to take two branches on it in opposite ways.
#pragma once

#include "program/lexicon.hpp"

namespace gpuasm::flow {

enum class Ending { kNext, kJump, kCall, kReturn, kEnd };

// `Transfer` in graph.py, with indices for addresses.
struct Transfer {
  uint32_t index;
  Ending kind;
  bool is_conditional;
  bool escapes;  // it may lead to code that is not known
  std::vector<uint32_t> targets;
};

struct Routine {
  std::string_view code;
  std::vector<uint32_t> offsets;
  std::vector<Transfer> transfers;

  uint32_t count() const { return offsets.size() - 1; }
};

// The conditions that are known to be true and to be false, with a bit for each.
struct Knowledge {
  uint64_t yes = 0, no = 0;

  bool contradicts(const Knowledge& other) const { return yes & other.no || no & other.yes; }
  bool implies(const Knowledge& other) const { return !(other.yes & ~yes) && !(other.no & ~no); }
  void learn(const Knowledge& other) { yes |= other.yes, no |= other.no; }
  void forget(uint64_t conditions) { yes &= ~conditions, no &= ~conditions; }
  void keep_common(const Knowledge& other) { yes &= other.yes, no &= other.no; }
};

struct Edge {
  uint32_t node;
  bool is_taken;
  Knowledge tells = {};
};

// A copy of a block. Its words are the steps from `first` up to `end`, and its first instruction is `index`.
struct Node {
  uint32_t first = 0, end = 0, index = 0;
  uint32_t first_edge = 0, end_edge = 0;
  Ending kind = Ending::kNext;
  bool escapes = false;
  uint64_t changes = 0;  // the conditions whose registers it writes

  uint32_t index_of(uint32_t step) const { return index + step - first; }
  bool calls_unknown_code() const { return kind == Ending::kCall && escapes; }
};

struct Paths {
  Paths(const Routine& routine, const Vocabulary& vocabulary, Lexicon& lexicon);

  Array<Edge> edges_of(const Node& node) const {
    return {edges.data() + node.first_edge, node.end_edge - node.first_edge};
  }
  // Each node before its successors, except around loops.
  std::vector<uint32_t> order() const;

  std::vector<const Word*> steps;
  std::vector<Node> nodes;
  std::vector<Edge> edges;
  std::vector<uint32_t> roots;  // the entry, and then the start of each part that no known path reaches
  size_t reached = 0;           // the nodes before this one are reached from the entry
  SideSet sides;                // those that some step fits
  int abandoned = kNone;        // the first call that is taken for unknown, because there are too many chains
};

// Fills in `Edge::tells` and `Node::changes`.
void find_conditions(Paths& paths, const Vocabulary& vocabulary);

}  // namespace gpuasm::flow
