#include "program/lexicon.hpp"

#include <stdexcept>

namespace gpuasm {

Lexicon::Lexicon(Engine engine, Files files, Names names)
    : engine_(std::move(engine)), files_(std::move(files)), names_(std::move(names)), printer_(engine_) {
  auto require = [](int64_t bit) {
    if (bit < 0 || bit >= RegisterSet::kBits) throw std::invalid_argument("too many registers");
  };
  for (auto& [file, bits] : files_) require(bits.first), require(int64_t(bits.first) + bits.second - 1);
  for (auto& [name, bits] : names_) std::for_each(bits.begin(), bits.end(), require);
}

Lexicon::Split Lexicon::split(std::string_view code, int64_t address) {
  Split split;
  auto bytes = reinterpret_cast<const uint8_t*>(code.data());
  for (size_t at = 0; at < code.size();) {
    const Form* form = printer_.decode<Printer::kNothing>(bytes + at, code.size() - at, address + at);
    int size = form ? printer_.size : std::min<size_t>(engine_.syntax().unit, code.size() - at);
    Bits word = Bits::load(bytes + at, size);
    // The size and the validity stand where the modes would.
    Bits key = word | Bits::at(8 * kMaxBytes, 8, 2 * size + !form);
    auto [found, is_new] = numbers_.try_emplace(key, entries_.size());
    if (is_new) entries_.push_back({word, size, form});
    if (form && printer_.has_target) split.targets.emplace_back(split.numbers.size(), printer_.target);
    split.offsets.push_back(at);
    split.numbers.push_back(found->second);
    split.forms.push_back(form ? form->number : -1);
    at += size;
  }
  split.offsets.push_back(code.size());
  return split;
}

void Lexicon::study(const Entry& entry) {
  uses_.clear();
  printer_.line.clear();
  if (!entry.form) return;
  printer_.walk<Printer::kText | Printer::kSpans>(*entry.form, entry.form->root, entry.word | engine_.modes,
                                                  0);
  for (size_t i = 0; i < printer_.spans.size(); ++i) {
    if (printer_.spans[i].node->kind == Kind::kOperand) add_operand(i);
  }
}

void Lexicon::add_operand(size_t index) {
  const std::vector<Span>& spans = printer_.spans;
  const Span& span = spans[index];
  auto& operand = span.node->as<Operand>();
  if (operand.access.empty()) return;
  Use use{operand.role, operand.access, {}};
  for (size_t i = index + 1; i < spans.size() && spans[i].depth > span.depth; ++i) {
    if (spans[i].node->kind != Kind::kRegister) continue;
    auto& reg = spans[i].node->as<Register>();
    int64_t end = std::min<int64_t>(spans[i].value + reg.count, reg.limit);
    add_range(reg.file.printed, spans[i].value, end, use.registers);
  }
  if (!use.registers.any() && size_t(span.start) < text().size()) {
    add_names(text().substr(span.start, span.end - span.start), use.registers);
  }
  if (use.registers.any()) uses_.push_back(use);
}

void Lexicon::add_range(std::string_view file, int64_t first, int64_t end, RegisterSet& set) const {
  auto found = files_.find(file);
  if (found == files_.end() || first < 0) return;
  auto [base, size] = found->second;
  for (int64_t i = first; i < std::min<int64_t>(end, size); ++i) set.add(base + i);
}

void Lexicon::add_names(std::string_view text, RegisterSet& set) const {
  for (size_t start = 0, end; start < text.size(); start = end + 1) {
    for (end = start; end < text.size() && is_word(text[end]);) ++end;
    if (auto found = names_.find(text.substr(start, end - start)); found != names_.end()) {
      for (int bit : found->second) set.add(bit);
    }
  }
}

}  // namespace gpuasm
