// From the bits that a line pinned to a whole, legal word.
#include "engine/parser.hpp"
#include "engine/rules.hpp"

namespace gpuasm {
namespace {
constexpr int kMaxFlips = 10;
constexpr const char* kNoEncoding = "these modifiers and operands cannot be combined";
}  // namespace

bool Parser::complete(size_t at) {
  if (skip_spaces(at) != text_.size()) return expect(at, "<end of line>");
  if (cost_) return reject(cost_, refusal_);

  auto at_mnemonic = [&](std::string_view message) {
    return Failure{Failure::kValue,
                   std::string(message.empty() ? kNoEncoding : message),
                   mnemonic_start_,
                   mnemonic_end_,
                   {}};
  };
  int size = form_->size;
  Bits word = form_->defaults;
  for (const Decision& decision : trail_) {
    if (decision.arm) size = std::max(size, decision.arm->size);
    if (decision.node->kind == Kind::kHidden)
      word = word.with(decision.node->as<Hidden>().mask, decision.node->as<Hidden>().value);
  }
  Bits bytes = Bits::first_bytes(size);
  word = word.with(known_, bits_) & (bytes | kModes);
  open_ = bytes & ~known_;

  Bits involved;
  if (const Decision* unmet = first_unmet(word, involved)) {
    int flips = (involved & open_).any() ? 1 : kMaxFlips + 1;
    while (flips <= kMaxFlips && !settle(word, open_, flips)) ++flips;
    if (flips > kMaxFlips) {
      if (!diagnosing_) return false;
      std::string_view message = unmet->arm ? "" : unmet->node->as<Require>().message;
      return reject(message.empty() ? kConflict : kRange, at_mnemonic(message));
    }
  }

  printer_.culprit = nullptr;
  auto printed = engine_.table->rules ? printer_.walk<Printer::kSpans>(*form_, form_->root, word, address_)
                                      : printer_.walk<Printer::kNothing>(*form_, form_->root, word, address_);
  if (printed != Printer::kPrinted && form_->use != Use::kParse) {
    if (!diagnosing_) return false;
    const Node* culprit = printer_.culprit;
    std::string_view message = !culprit                          ? ""
                               : culprit->kind == Kind::kInvalid ? culprit->as<Invalid>().message
                               : culprit->kind == Kind::kRequire ? culprit->as<Require>().message
                                                                 : "";
    return reject(kShape, at_mnemonic(message));
  }
  if (printed == Printer::kPrinted && !obeys_rules(word)) return false;

  out_->word = word & bytes;
  out_->size = size;
  out_->form = form_;
  out_->uses_address = false;
  for (const Decision& decision : trail_) {
    bool is_target = decision.node->kind == Kind::kTarget;
    out_->uses_address |= is_target && (decision.symbolic || decision.node->as<Target>().absolute);
    if (decision.warning) {
      out_->warning = decision.warning;
      out_->is_rounded = true;
    } else if (!out_->is_rounded && decision.node->kind == Kind::kRequire &&
               decision.node->as<Require>().warns()) {
      out_->warning = decision.node->as<Require>().message;
    }
    if (!decision.symbolic) continue;
    Array<Slice> slices = decision.node->as<FieldNode>().field.slices;
    if (slices.size()) out_->fixups.push_back({decision.tag, slices[0].start, slices[0].width, is_target});
  }
  return true;
}

// The first Require that `word` fails, or arm that an earlier one hides through open bits; and its bits.
const Parser::Decision* Parser::first_unmet(const Bits& word, Bits& bits) {
  for (const Decision& decision : trail_) {
    if (decision.node->kind == Kind::kRequire) {
      bits = decision.node->as<Require>().field.mask;
      if (!decision.node->as<Require>().holds(word)) return &decision;
    } else if (decision.arm && decision.arm->use != Use::kParse && (decision.arm->earlier & open_).any()) {
      for (const Arm* arm = decision.node->as<Choice>().arms.begin(); arm != decision.arm; ++arm) {
        if (arm->use == Use::kParse || !word.matches(arm->mask, arm->value)) continue;
        if (printer_.walk<Printer::kNothing>(*form_, arm->node, word, address_) == Printer::kNoSpelling)
          continue;
        if ((bits = arm->tests & open_).any()) return &decision;
        break;
      }
    }
  }
  return nullptr;
}

// Meets every condition on the trail by flipping at most `flips` of the `open` bits.
bool Parser::settle(Bits& word, Bits open, int flips) {
  Bits involved;
  if (!first_unmet(word, involved)) return true;
  for (Bits left = involved & open; flips && left.any() && --steps_left_ > 0; left = left & open) {
    Bits bit = Bits::at(left.lowest(), 1), flipped = word ^ bit;
    open = open & ~bit;
    if (settle(flipped, open, flips - 1)) {
      word = flipped;
      return true;
    }
  }
  return false;
}

// A broken rule ends the search: a longer encoding of the same line is not what its author asked for.
bool Parser::obeys_rules(const Bits& word) {
  Violation violation;
  if (!engine_.table->rules || engine_.table->rules->allows(*form_, word, printer_.spans, violation))
    return true;
  size_t start = mnemonic_start_;
  for (const Decision& decision : trail_) {
    if (decision.node == violation.operand && lookahead(decision.position)) {
      start = text_.find(lookahead(decision.position), decision.position);
    }
  }
  return give_up(Failure::kRule, start, token_end(start), violation.message);
}

}  // namespace gpuasm
