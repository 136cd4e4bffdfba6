// What AMD's vector units cannot do, though each operand is right on its own.
//
// A form's traits say which rules bind it:
//   bus:N          at most N different scalar values, the literal included
//   whole:srcN     the destination is that source, or shares no register with it
//   low:srcN       if that source is a scalar register, op_sel and op_sel_hi pick its low half
//   banks:srcN     the halves of a dual instruction read that source, and src2, from different banks
//   banks:distinct they may not even read the very same register
//   VOPD3          the halves write different registers
#pragma once

#include <memory>

#include "engine/rules.hpp"

namespace gpuasm::amd {

std::unique_ptr<Rules> make_legality(const Table& table);

}  // namespace gpuasm::amd
