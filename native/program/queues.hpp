// Finds registers that are used while an unfinished operation holds them. src/gpuasm/program/patterns.py says
// what queues, waits and holds are.
#pragma once

#include "program/paths.hpp"

namespace gpuasm::flow {

struct Queue {
  int depth;          // 0 where its operations finish in any order
  int members;        // a side
  uint64_t siblings;  // the queues that a wait for this one also acts on
};

struct Wait {
  int side;
  uint64_t queues;
  BitField count;
  bool if_exposed;
};

struct User {
  int side, rule;  // with no rule, it waits by itself
  bool if_leaving;
};

struct Hold {
  int holder, queue, released_by, only_with;
  bool if_exposed;
  std::vector<User> users;
};

// Registers that an instruction has made prone to a hazard, by reading them. They lie in the 128 from `base`.
struct Exposure {
  int side = kNone, base = 0;
  bool by_pairs = false, ends_with_write = false;
};

struct QueueRules {
  std::vector<Queue> queues;
  std::vector<Wait> waits;
  std::vector<Hold> holds;
  Exposure exposure;
  int is_wait = kNone;  // the side of all waits
};

struct Request {
  std::vector<bool> rules;   // which to check
  bool is_sure = false;      // leaves out what may be harmless
  bool has_callers = false;  // which may have exposed any register
  int unknown_rule = kNone;  // for a word of data, which may use any register
};

// After each hazard, the walk goes on as if its wait were there.
std::vector<Hazard> check_queues(const QueueRules& rules, const Vocabulary& vocabulary, const Paths& paths,
                                 const Request& request);

}  // namespace gpuasm::flow
