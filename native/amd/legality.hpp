// What AMD's vector units cannot do, though each operand is right on its own.
//
// A form's traits say which rules bind it:
//   bus:N          at most N different scalar values, the literal included
//   apart:srcN     the destination shares no register with that source
//   whole:srcN     the destination is that source, or shares no register with it
//   banks:distinct the halves of a dual instruction read each source from different banks
//   banks:shared   the same, unless they read the very same register
//   VOPD3          the halves write different registers
#pragma once

#include <memory>

#include "engine/rules.hpp"

namespace gpuasm::amd {

std::unique_ptr<Rules> make_legality(const Table& table);

}  // namespace gpuasm::amd
