// The characters that a node's text must and may hold, so that most forms refuse a line without a walk.
#pragma once

#include <cstdint>
#include <string_view>

namespace gpuasm {

// A set of ASCII characters. Others fall on one of those, which is safe: no table's text holds them.
struct Characters {
  uint64_t half[2] = {0, 0};

  static constexpr Characters of(std::string_view text) {
    Characters set;
    for (char c : text) set.add(c);
    return set;
  }
  static constexpr Characters all() { return {{~0ull, ~0ull}}; }

  constexpr void add(char c) { half[c >> 6 & 1] |= 1ull << (c & 63); }
  constexpr bool has(char c) const { return half[c >> 6 & 1] >> (c & 63) & 1; }
  constexpr bool within(const Characters& b) const {
    return !((half[0] & ~b.half[0]) | (half[1] & ~b.half[1]));
  }

  constexpr Characters operator~() const { return {{~half[0], ~half[1]}}; }
  constexpr Characters operator|(const Characters& b) const {
    return {{half[0] | b.half[0], half[1] | b.half[1]}};
  }
  constexpr Characters operator&(const Characters& b) const {
    return {{half[0] & b.half[0], half[1] & b.half[1]}};
  }
};

struct Alphabet {
  // A line may have more or fewer of these than its form's text.
  static constexpr Characters kOptional = Characters::of(" \t\n\v\f\r,+");

  Characters needed, allowed;

  static Alphabet of(std::string_view text) {
    return {Characters::of(text) & ~kOptional, Characters::of(text)};
  }
  static Alphabet any() { return {{}, Characters::all()}; }
  // That of a choice with no arms, to add them to.
  static Alphabet none() { return {Characters::all(), {}}; }

  Alphabet then(const Alphabet& b) const { return {needed | b.needed, allowed | b.allowed}; }
  Alphabet otherwise(const Alphabet& b) const { return {needed & b.needed, allowed | b.allowed}; }

  bool admits(const Characters& line) const {
    return needed.within(line) && line.within(allowed | kOptional);
  }
};

}  // namespace gpuasm
