// A run of code as lines of text.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/table.hpp"

namespace gpuasm {

// The styles and maps are described at `render` in src/gpuasm/isa/_engine.pyi.
enum class Style { kExact, kPlain, kCommented, kDump };

struct Marks {
  using Map = std::map<int64_t, std::string>;
  Map labels, before, operands, after, trailers;

  // Names each address with `prefix` and its hex digits, and defines that label there.
  void add_labels(const std::vector<int64_t>& addresses, std::string_view prefix);
};

// Appends to `out`. Throws std::invalid_argument where an entry of `marks.operands` has no number to stand
// for.
void render(const Engine& engine, std::string_view code, int64_t address, Style style, const Marks& marks,
            std::string& out);

// Proves the exact line of each instruction, so that a later `render` of the same words is quick.
void rehearse(const Engine& engine, std::string_view code);

inline std::string_view data_directive(std::string_view code) { return code.size() % 4 ? ".byte" : ".long"; }

// Appends `code` as a data directive.
void append_data(std::string_view code, std::string& out);
// Appends only that directive's numbers.
void append_values(std::string_view code, std::string& out);

}  // namespace gpuasm
