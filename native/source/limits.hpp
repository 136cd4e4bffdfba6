// How much a source may ask for. docs/syntax.md states these.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gpuasm::source {

constexpr size_t kMaxFileBytes = size_t{1} << 30;
constexpr size_t kMaxDepth = 1000;  // of macros, repeats and includes inside one another
constexpr size_t kMaxExpandedBytes = size_t{256} << 20;
constexpr size_t kMaxExpandedStatements = 10'000'000;
// What may cost an object in Python counts as this many more statements: a directive that goes back there,
// a new symbol, a field that waits for one, and a line of a listing.
constexpr size_t kSlowStatementCost = 8;
constexpr size_t kMaxOutputBytes = size_t{256} << 20;
constexpr int kMaxAlignmentLog2 = 28;
constexpr int kMaxExpressionNesting = 200;
constexpr int kMaxEvaluationDepth = 2000;
constexpr size_t kMaxExpressionNodes = 16'000'000;
constexpr size_t kMaxSymbols = 4'000'000;
// Each of these costs Python several objects.
constexpr size_t kMaxRelocations = 500'000;
constexpr size_t kMaxListedStatements = 6'000'000;
constexpr size_t kMaxProblems = 1000;

}  // namespace gpuasm::source
