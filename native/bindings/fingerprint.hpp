// Hashes of the grammar, by which the reference works out once what many forms and targets have in common.
#pragma once

#include "engine/table.hpp"

namespace gpuasm {

// Equal for two nodes that print and parse alike under their modes, also in different tables.
uint64_t fingerprint(const Node* node, const Bits& modes);

}  // namespace gpuasm
