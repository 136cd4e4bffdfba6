// Matching the structure and the fixed text of a form.
#include "engine/parser.hpp"

namespace gpuasm {
namespace {
constexpr int kMaxDepth = 1000;
}

bool Parser::match(const Node* node, size_t at, const Next* next) {
  if (--steps_left_ < 0 || depth_ > kMaxDepth) return false;
  ++depth_;
  bool matched = match_node(node, at, next);
  --depth_;
  return matched;
}

bool Parser::match_node(const Node* node, size_t at, const Next* next) {
  switch (node->kind) {
    case Kind::kText: {
      const Spelling& text = node->as<Text>().text;
      size_t end = match_text(text.matched, at);
      return end == kNoMatch ? expect(at, text.printed) : resume(next, end);
    }
    case Kind::kMnemonic:
      return skip_spaces(at) == mnemonic_start_ && resume(next, mnemonic_end_);
    case Kind::kNumber:
      return match_number(node->as<Number>(), at, next);
    case Kind::kFloat:
      return match_float(node->as<Float>(), at, next);
    case Kind::kTarget:
      return match_target(node->as<Target>(), at, next);
    case Kind::kRegister:
      return match_register(node->as<Register>(), at, next);
    case Kind::kNames:
      return match_names(node->as<Names>(), at, next);
    case Kind::kConst:
      return match_const(node->as<Names>(), at, next);
    case Kind::kLiteral:
      return match_literal(node->as<Literal>(), at, next);
    case Kind::kSeq:
      return match_children(node->as<Seq>(), 0, at, next);
    case Kind::kSet:
      return match_set(node->as<Set>(), 0, at, next);
    case Kind::kChoice:
      return match_choice(node->as<Choice>(), at, next);
    case Kind::kOperand: {
      const Node* child = node->as<Operand>().node;
      return diagnosing_ ? decide({node, at}, child, at, next) : match_node(child, at, next);
    }
    case Kind::kRequire: {
      auto& require = node->as<Require>();
      if (diagnosing_ || require.warns() || (require.field.mask & ~known_).any())
        return decide({node, at}, nullptr, at, next);
      return require.holds(bits_) && resume(next, at);
    }
    case Kind::kHidden:
      return decide({node, at}, nullptr, at, next);
    case Kind::kAccess:
      return resume(next, at);
    default:
      return false;
  }
}

bool Parser::resume(const Next* next, size_t at) {
  if (!next) return complete(at);
  if (!next->parent) {
    prefix_end_ = at;
    return true;
  }
  if (next->parent->kind == Kind::kSeq) return match_children(*next->parent, next->index, at, next->up);
  auto& set = next->parent->as<Set>();
  bool empty = true;
  for (size_t i = next->mark; i < at && empty; ++i) empty = is_space(peek(i)) || peek(i) == ',';
  if (empty != next->absent) return false;
  return empty ? match_absent(set, next->used, next->mark, next->up)
               : match_set(set, next->used, at, next->up);
}

bool Parser::match_children(const Seq& seq, uint32_t index, size_t at, const Next* next) {
  for (; index < seq.children.size(); ++index) {
    const Node* child = seq.children[index];
    if (child->kind != Kind::kText) {
      Next rest{&seq, next, index + 1};
      return match(child, at, rest.index == seq.children.size() ? next : &rest);
    }
    size_t end = match_text(child->as<Text>().text.matched, at);
    if (end == kNoMatch) return expect(at, child->as<Text>().text.printed);
    at = end;
  }
  return resume(next, at);
}

bool Parser::match_choice(const Choice& choice, size_t at, const Next* next) {
  constexpr Bits kParsed = ~(kExact | kExplicit);
  char first = lookahead(at);
  for (const Arm& arm : choice.arms) {
    bool can_start = arm.node->starts.allows(first);
    if (arm.use == Use::kPrint || !(can_start || diagnosing_)) continue;
    if (!diagnosing_ && arm.node->kind == Kind::kText &&
        match_text(arm.node->as<Text>().text.matched, at) == kNoMatch)
      continue;
    Bits mask = arm.mask & kParsed, value = arm.value & kParsed;
    if (!agrees(mask, value)) {
      if (!diagnosing_ || !can_start || arm.node->starts.empty) continue;
      size_t start = skip_spaces(at), end = token_end(start);
      refuse(kConflict, start, end, conflict(mask, value, start, end), arm.node, at, next);
      continue;
    }
    bool revisit = arm.size || (arm.earlier & ~(known_ | arm.mask)).any();
    auto rest = [&] {
      return revisit ? decide({&choice, at, &arm}, arm.node, at, next) : match(arm.node, at, next);
    };
    if (pinned(mask, value, rest)) return true;
  }
  return false;
}

bool Parser::match_names(const Names& names, size_t at, const Next* next) {
  char first = lookahead(at);
  for (const Entry& entry : names.entries) {
    bool is_possible = entry.starts.allows(first) && !differs_at_once(entry.text.matched, at);
    size_t end = is_possible ? match_text(entry.text.matched, at) : kNoMatch;
    if (end == kNoMatch) {
      expect(at, entry.text.printed);
      continue;
    }
    Bits value = names.field.place(entry.raw);
    if (agrees(names.field.mask, value)) {
      if (pinned(names.field.mask, value, [&] { return resume(next, end); })) return true;
    } else if (diagnosing_ && !entry.starts.empty) {
      size_t start = skip_spaces(at);
      refuse(kConflict, start, end, conflict(names.field.mask, value, start, end), nullptr, end, next);
    }
  }
  return false;
}

bool Parser::match_set(const Set& set, uint64_t used, size_t at, const Next* next) {
  size_t start = at;
  bool separated = true;
  if (used && !(set.separator.empty() && set.also.empty())) {
    start = skip_spaces(at);
    char c = peek(start);
    if (c && (set.separator.find(c) != set.separator.npos || set.also.find(c) != set.also.npos ||
              (c == ',' && syntax_.loose_commas))) {
      start = skip_spaces(start + 1);
    }
    separated = !inside_word(start);
  }
  char first = lookahead(start);
  for (size_t i = 0; separated && (first || diagnosing_) && i < set.children.size(); ++i) {
    if (used >> i & 1 || !(set.children[i]->starts.has(first) || diagnosing_)) continue;
    Next rest{&set, next, 0, used | 1ull << i, start, false};
    if (match(set.children[i], start, &rest)) return true;
  }
  return match_absent(set, used, at, next);
}

// Matches each child that the line left out against no text.
bool Parser::match_absent(const Set& set, uint64_t used, size_t at, const Next* next) {
  uint64_t left = ~used & low_mask(set.children.size());
  if (!left) return resume(next, at);
  const Node* child = set.children[__builtin_ctzll(left)];
  Next rest{&set, next, 0, used | (left & -left), at, true};
  return child->starts.empty && match(child, at, &rest);
}

// Whether a comma at `at` would end an operand or a modifier, and not the mnemonic or nothing.
bool Parser::follows_operand(size_t at) const {
  while (at && is_space(peek(at - 1))) --at;
  return at > mnemonic_end_ && peek(at - 1) != ',';
}

// Where `text` ends if it is at `at`.
size_t Parser::match_text(std::string_view text, size_t at) const {
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (syntax_.loose_commas && (c == ' ' || (c == ',' && i + 1 < text.size() && text[i + 1] == ' '))) {
      if (inside_word(at)) return kNoMatch;
      at = skip_spaces(at);
      if (peek(at) == ',' && follows_operand(at)) at = skip_spaces(at + 1);
      i += c == ',';
    } else if (c == ' ') {
      if (inside_word(at)) return kNoMatch;
      at = skip_spaces(at);
    } else if (peek(at) == c) {
      ++at;
    } else {
      if (is_word(c) && at && is_word(peek(at - 1))) return kNoMatch;
      if (c == ':' && i && text[i - 1] == ':') return kNoMatch;  // `::` is one token
      at = skip_spaces(at);
      if (c == '+' && i + 1 == text.size() && peek(at) == '-') break;
      if (peek(at++) != c) return kNoMatch;
    }
  }
  return at;
}

}  // namespace gpuasm
