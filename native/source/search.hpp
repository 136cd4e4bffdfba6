// Searches text sixteen bytes at a time. Exact source runs to tens of megabytes.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace gpuasm::source {

// The first position from `at` on that holds one of the bytes; or the text's size.
template <char... kBytes>
size_t find_any(std::string_view text, size_t at) {
  using Block = char __attribute__((vector_size(16)));
  for (Block block; at + sizeof block <= text.size(); at += sizeof block) {
    std::memcpy(&block, text.data() + at, sizeof block);
    const auto matches = (... | (block == kBytes));
    uint64_t halves[2];
    std::memcpy(halves, &matches, sizeof halves);
    if (halves[0]) return at + __builtin_ctzll(halves[0]) / 8;
    if (halves[1]) return at + 8 + __builtin_ctzll(halves[1]) / 8;
  }
  while (at < text.size() && (... && (text[at] != kBytes))) ++at;
  return at;
}

}  // namespace gpuasm::source
