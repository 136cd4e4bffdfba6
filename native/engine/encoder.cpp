// A whole line: its prefix, its mnemonic's forms, its terminator and its annotation.
#include "engine/parser.hpp"

namespace gpuasm {
namespace {

// Far above what a real line needs; bounds the search on any table and line.
constexpr int kMaxSteps = 200'000, kMaxDiagnosingSteps = 400'000;
// A few lines would spend longer making room for their prefixes than they could save.
constexpr size_t kKnownPrefixes = 256, kPrefixWarmUp = 32;

std::string_view trim_end(std::string_view text) {
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

bool read_hex(std::string_view digits, Bits& bits) {
  if (digits.empty() || digits.size() > 2 * kMaxBytes) return false;
  for (size_t i = 0; i < digits.size(); ++i) {
    const char* digit = &digits[digits.size() - 1 - i];
    unsigned value;
    if (std::from_chars(digit, digit + 1, value, 16).ec != std::errc()) return false;
    bits |= Bits::at(4 * i, 4, value);
  }
  return true;
}

}  // namespace

Encoder::Encoder(const Engine& engine) : parser_(std::make_unique<Parser>(engine)) {}
Encoder::~Encoder() = default;

bool Encoder::encode(std::string_view line, int64_t address, Evaluator& evaluator, Encoded& out) {
  return parser_->encode(line, address, evaluator, out);
}

Failure Encoder::diagnose(std::string_view line, int64_t address, Evaluator& evaluator) {
  return parser_->diagnose(line, address, evaluator);
}

bool Parser::encode(std::string_view line, int64_t address, Evaluator& evaluator, Encoded& out) {
  return run(line, address, evaluator, out);
}

bool Parser::run(std::string_view line, int64_t address, Evaluator& evaluator, Encoded& out) {
  line_ = line;
  address_ = address;
  evaluator_ = &evaluator;
  out_ = &out;
  out.fixups.clear();
  out.warning.clear();
  out.is_rounded = false;
  readings_.clear();
  trail_.clear();
  known_ = kModes;
  bits_ = engine_.modes;
  prefix_end_ = 0;
  cost_ = 0;
  steps_left_ = kMaxSteps;
  symbols_allowed_ = saw_symbol_ = false;
  if (!read_suffixes(line)) return false;

  out.has_prefix = syntax_.prefix && syntax_.prefix->starts.has(lookahead(0));
  if (out.has_prefix && !read_prefix()) {
    if (!diagnosing_) return false;
    if (prefix_end_) return reject(0, refusal_);
    return give_up(Failure::kValue, furthest_.start, furthest_.start + 1,
                   "malformed scheduling prefix; it looks like [B0-----:R-:W2:Y:S04]");
  }
  prefix_bits_ = known_ & ~kModes;

  size_t start = skip_spaces(prefix_end_), at = start;
  if (peek(at) == '@') {
    while (peek(at) == '@' || peek(at) == '!' || is_space(peek(at))) ++at;
    while (peek(at) && !is_space(peek(at))) ++at;
  }
  mnemonic_.clear();
  for (mnemonic_start_ = at = skip_spaces(at); is_word(peek(at)); ++at) mnemonic_ += lower(peek(at));
  mnemonic_end_ = at;
  auto found = engine_.table->by_spelling.find(mnemonic_);
  if (found == engine_.table->by_spelling.end()) {
    if (mnemonic_.empty()) return give_up(Failure::kValue, at, token_end(at), "expected an instruction");
    return give_up(Failure::kMnemonic, mnemonic_start_, at,
                   "unknown instruction '" + written(mnemonic_start_, at) + "'");
  }

  if (diagnosing_) steps_left_ = kMaxDiagnosingSteps;
  bool matched = try_forms(found->second, start);
  if (!matched && saw_symbol_) {
    symbols_allowed_ = true;
    matched = try_forms(found->second, start);
  }
  return matched && (!annotation_.any() || apply_annotation());
}

// Sets `text_` to the line without its terminator and annotation.
bool Parser::read_suffixes(std::string_view line) {
  constexpr std::string_view kOpening = "{xor=0x";
  auto without_terminator = [&](std::string_view text) {
    text = trim_end(text);
    bool ends = !text.empty() && !syntax_.terminator.empty() && text.back() == syntax_.terminator.back();
    return trim_end(text.substr(0, text.size() - ends));
  };
  std::string_view text = without_terminator(line), annotation;
  annotation_ = {};
  if (!text.empty() && text.back() == '}' &&
      (annotation_start_ = text.rfind(kOpening.substr(0, 4))) != text.npos) {
    annotation = text.substr(annotation_start_, text.size() - 1 - annotation_start_);
    text = without_terminator(text.substr(0, annotation_start_));
  }
  text_.assign(text);
  if (syntax_.fold_case) std::transform(text_.begin(), text_.end(), text_.begin(), lower);
  if (annotation.empty() || (annotation.substr(0, kOpening.size()) == kOpening &&
                             read_hex(annotation.substr(kOpening.size()), annotation_))) {
    return true;
  }
  return give_up(Failure::kValue, annotation_start_, line.size(),
                 "malformed annotation; it looks like {xor=0x1f00}");
}

// Pins the bits of the prefix, and sets `prefix_end_`.
bool Parser::read_prefix() {
  auto slot_of = [&](std::string_view text) -> KnownPrefix& {
    return prefixes_[std::hash<std::string_view>()(text) % kKnownPrefixes];
  };
  std::string_view line = text_;
  if (!diagnosing_ && !prefixes_.empty()) {
    std::string_view guess = line.substr(0, prefix_length_);
    if (const KnownPrefix& prefix = slot_of(guess); prefix.text == guess) {
      known_ = prefix.known;
      bits_ = prefix.bits;
      prefix_end_ = guess.size();
      return true;
    }
  }
  static const Form kNoForm{};
  form_ = &kNoForm;
  if (Next stop{nullptr, nullptr}; !match(syntax_.prefix, 0, &stop) || !prefix_end_) return false;
  if (!diagnosing_ && trail_.empty() && readings_.empty() && ++prefixes_read_ > kPrefixWarmUp) {
    prefixes_.resize(kKnownPrefixes);
    std::string_view text = line.substr(0, prefix_length_ = prefix_end_);
    KnownPrefix& prefix = slot_of(text);
    prefix.text = text;
    prefix.known = known_;
    prefix.bits = bits_;
  }
  return true;
}

bool Parser::try_forms(const std::vector<const Form*>& forms, size_t start) {
  std::string_view line = text_;
  Characters around_mnemonic = Characters::of(line.substr(start, mnemonic_start_ - start)) |
                               Characters::of(line.substr(mnemonic_end_));
  bool available = false;
  for (const Form* form : forms) {
    if (form->use == Use::kPrint || !agrees(form->mask & kModes, form->value)) continue;
    available = true;
    if (!diagnosing_ && !form->root->alphabet.admits(around_mnemonic)) continue;
    form_ = form;
    if (agrees(form->mask, form->value) &&
        pinned(form->mask, form->value, [&] { return match(form->root, start, nullptr); }))
      return true;
  }
  if (available) return false;
  return give_up(Failure::kValue, mnemonic_start_, mnemonic_end_,
                 written(mnemonic_start_, mnemonic_end_) + " is not available with this target's features");
}

// An annotation may only change bits that the text does not show, or an edit would be silently undone.
bool Parser::apply_annotation() {
  auto reading = [&] {
    bool valid = printer_.decode<Printer::kText>(out_->word.bytes(), out_->size, address_);
    return valid && printer_.size == out_->size ? std::string(printer_.line.trimmed()) : "";
  };
  std::string before = reading();
  out_->word = out_->word ^ annotation_;
  if (!(annotation_ & (prefix_bits_ | ~Bits::first_bytes(out_->size))).any() && !before.empty() &&
      reading() == before)
    return true;
  return give_up(Failure::kValue, annotation_start_, trim_end(line_).size(),
                 "this annotation would change the instruction that the line spells; remove it");
}

}  // namespace gpuasm
