// Passes over a whole run of code that print nothing.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "engine/table.hpp"

namespace gpuasm {

// Each branch's address, and its target's.
using Targets = std::vector<std::pair<int64_t, int64_t>>;

// Item i spans offsets[i] to offsets[i + 1]. Its form's number is -1 if it is data.
struct Scan {
  std::vector<uint32_t> offsets;
  std::vector<int32_t> forms;
  Targets targets;
};

Scan scan(const Engine& engine, const uint8_t* code, size_t size, int64_t address);

// Those of `scan`, found sooner where instructions have one size.
Targets targets(const Engine& engine, const uint8_t* code, size_t size, int64_t address);

// For each register file, one past the highest register used, and the offset of its first use.
using Extents = std::map<std::string_view, std::pair<int64_t, size_t>>;

Extents extents(const Engine& engine, const uint8_t* code, size_t size);

struct Sweep {
  Scan items;
  Extents extents;
};

// Both in one pass. Only the instructions that start in the first `counted` bytes have their registers
// counted.
Sweep sweep(const Engine& engine, const uint8_t* code, size_t size, int64_t address, size_t counted);

}  // namespace gpuasm
