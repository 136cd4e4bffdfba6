// Finds instructions that follow another too closely on some path.
#pragma once

#include <unordered_map>

#include "program/queues.hpp"

namespace gpuasm::flow {

constexpr int kUnbounded = 1000;  // a distance that is never reached

// `Spacing` in src/gpuasm/program/patterns.py.
struct Spacing {
  enum Link { kOverlap, kSame, kDifferent, kUnrelated } link;
  enum Peers { kAny, kSameName, kOtherName } peers;
  int rule, first, second, distance;
  int counts, ended_by, hidden_by, outlasted_by, outlasted_after;
  int paced_by, distance_after_pace;
  std::vector<int> via;
  int distance_after_via;
  BitField field;
  std::string filler;  // the bytes of one instruction of its fix
  bool repeats;        // whether the fix is one filler for each step that is missing
};

// What fixes put before an instruction, by its index.
using Insertions = std::unordered_map<uint32_t, std::vector<const Word*>>;

// Each hazard adds its fix to `inserted`, which lengthens the paths of those after it.
std::vector<Hazard> check_spacing(const std::vector<Spacing>& spacings, const Vocabulary& vocabulary,
                                  Lexicon& lexicon, const Paths& paths, const Request& request,
                                  Insertions& inserted);

}  // namespace gpuasm::flow
