// Searches text sixteen bytes at a time. Exact source runs to tens of megabytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace gpuasm::source {

// Whether `part` starts in the memory of `text`.
inline bool holds(std::string_view text, std::string_view part) {
  constexpr std::less<const char*> precedes;
  return !precedes(part.data(), text.data()) && precedes(part.data(), text.data() + text.size());
}

using Block = signed char __attribute__((vector_size(16)));

// The first position from `at` on that `matches` marks; or else the first that is in no whole block.
template <class Matches>
size_t skip_blocks(std::string_view text, size_t at, Matches matches) {
  for (Block block; at + sizeof block <= text.size(); at += sizeof block) {
    std::memcpy(&block, text.data() + at, sizeof block);
    const Block marks = matches(block);
#ifdef __SSE2__
    if (const int bits = _mm_movemask_epi8(__m128i(marks))) return at + __builtin_ctz(bits);
#else
    uint64_t halves[2];
    std::memcpy(halves, &marks, sizeof halves);
    if (halves[0]) return at + __builtin_ctzll(halves[0]) / 8;
    if (halves[1]) return at + 8 + __builtin_ctzll(halves[1]) / 8;
#endif
  }
  return at;
}

// The first position from `at` on that holds one of the bytes; or the text's size.
template <char... kBytes>
size_t find_any(std::string_view text, size_t at) {
  at = skip_blocks(text, at, [](Block block) { return (... | (block == static_cast<signed char>(kBytes))); });
  while (at < text.size() && (... && (text[at] != kBytes))) ++at;
  return at;
}

}  // namespace gpuasm::source
