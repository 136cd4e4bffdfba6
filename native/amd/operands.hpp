// What an AMD table does not say about an operand: the names of special registers, and a number's type.
#pragma once

#include "engine/records.hpp"

namespace gpuasm::amd {

// A role, but for the result of a comparison, which is `sdst` in every encoding.
std::string_view slot_of(std::string_view mnemonic, std::string_view role);

// "special" if the name is a register's in an operand of this type, else nothing.
std::string_view file_of_named(std::string_view name, std::string_view operand_type);
int count_of_named(std::string_view name);

// `exec` and `vcc` are only their low halves in a wave of 32.
std::string_view implicit_name(std::string_view role, int count);

// Settles the type of each immediate. A table tells floats from integers only where they assemble apart, so
// the mnemonic decides for 32-bit operands, and whether an integer has a sign.
void type_numbers(const Decoder& decoder, std::vector<Part>& parts);

}  // namespace gpuasm::amd
