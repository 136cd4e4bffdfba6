// Explaining why a line does not parse.
#include "engine/parser.hpp"

namespace gpuasm {
namespace {
constexpr size_t kMaxExpected = 600;
}

bool Parser::note_expected(size_t at, std::string_view what) {
  size_t first = what.find_first_not_of(' ');
  at = skip_spaces(at);
  if (first == what.npos || at < furthest_.start || cost_ >= kConflict) return false;
  if (at > furthest_.start) {
    furthest_.expected.clear();
    before_furthest_ = refusal_;
  }
  if (!cost_) before_furthest_ = {};
  furthest_.start = at;
  what = what.substr(first, what.find_last_not_of(' ') + 1 - first);
  auto& expected = furthest_.expected;
  if (expected.size() < kMaxExpected && std::find(expected.begin(), expected.end(), what) == expected.end()) {
    expected.emplace_back(what);
  }
  return false;
}

// Goes on through `node`, if any, as though the text from `start` to `end` had been accepted.
bool Parser::refuse(Cost cost, size_t start, size_t end, std::string message, const Node* node, size_t at,
                    const Next* next) {
  if (cost_ + cost > std::min<int>(kMaxCost, best_cost_)) return false;
  if (!cost_) refusal_ = {Failure::kValue, std::move(message), start, end, {}};
  cost_ += cost;
  node ? match(node, at, next) : resume(next, at);
  cost_ -= cost;
  return false;
}

// Notes why a line that parsed to its end is no instruction. Of equal costs, the later place explains more.
bool Parser::reject(int cost, Failure failure) {
  if (cost < best_cost_ || (cost == best_cost_ && failure.start > best_.start)) {
    best_cost_ = cost;
    best_ = std::move(failure);
  }
  return false;
}

bool Parser::give_up(Failure::Kind kind, size_t start, size_t end, std::string message) {
  steps_left_ = -1;
  return diagnosing_ && reject(0, {kind, std::move(message), start, end, {}});
}

std::string Parser::conflict(const Bits& mask, const Bits& value, size_t start, size_t end) const {
  Bits differing = (bits_ ^ value) & mask & known_;
  const char* why = (differing & kModes).any() ? " is not available with this target's features"
                    : (differing & prefix_bits_).any()
                        ? " cannot be combined with this scheduling prefix"
                        : " cannot be combined with the rest of this instruction";
  return "'" + written(start, end) + "'" + why;
}

// The end of the word, modifier or bracketed operand at `at`.
size_t Parser::token_end(size_t at) const {
  int open = 0;
  for (size_t end = at; end < text_.size(); ++end) {
    char c = peek(end);
    bool closes = c == ']' || c == ')';
    if (end > at && !open && (is_space(c) || c == ',' || closes || (c == '.' && !is_digit(peek(end + 1)))))
      return end;
    if (end > at && !open && c == '.' && peek(at) == '.') return end;
    open += (c == '[' || c == '(') - (closes && open);
  }
  return text_.size();
}

// Whether the line is an instruction but for its prefix.
bool Parser::blames_prefix(std::string_view line, int64_t address, Evaluator& evaluator, Failure& failure) {
  Encoded bare;
  if (!syntax_.prefix || run(line, address, evaluator, bare) || !prefix_end_) return false;
  size_t start = skip_spaces(0), end = prefix_end_;
  if (annotation_.any() || !run(line.substr(end), address, evaluator, bare)) return false;
  printer_.walk<Printer::kText>(*bare.form, syntax_.prefix, bare.word | engine_.modes, address);
  failure = {
      Failure::kValue, "this scheduling is not legal for this instruction; one that is: ", start, end, {}};
  failure.message += printer_.line.trimmed();
  return true;
}

Failure Parser::diagnose(std::string_view line, int64_t address, Evaluator& evaluator) {
  Encoded ignored;
  Failure of_prefix;
  bool blamed = blames_prefix(line, address, evaluator, of_prefix);
  diagnosing_ = true;
  best_cost_ = kMaxCost + 1;
  furthest_ = before_furthest_ = refusal_ = {};
  run(line, address, evaluator, ignored);
  diagnosing_ = false;
  if (blamed) {
    bool has_reason = best_cost_ == kRange && best_.start == mnemonic_start_;  // from a Require
    if (has_reason) of_prefix.message += "\n  " + best_.message;
    return of_prefix;
  }
  if (best_cost_ <= kMaxCost) return best_;
  if (!before_furthest_.message.empty()) return before_furthest_;
  furthest_.end = token_end(furthest_.start);
  furthest_.message = furthest_.start == text_.size()
                          ? "the instruction ends too soon"
                          : "unexpected '" + written(furthest_.start, furthest_.end) + "'";
  return furthest_;
}

}  // namespace gpuasm
