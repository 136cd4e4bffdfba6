// Hashes of the grammar, by which the reference works out once what many forms and targets have in common.
#pragma once

#include "engine/table.hpp"

namespace gpuasm {

// Equal for two nodes that print and parse alike, also in different tables, given the modes of `word` and
// its bits under `mask`.
uint64_t fingerprint(const Node* node, const Bits& word, const Bits& mask = {});

}  // namespace gpuasm
