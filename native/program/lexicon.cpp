#include "program/lexicon.hpp"

namespace gpuasm::flow {
namespace {

enum Verdict { kNever, kDepends, kAlways };

// What the form alone says.
Verdict foresee(const Condition& condition, const Operation& operation) {
  if (condition.test == Condition::kForm) return operation.fits.at(condition.low) ? kAlways : kNever;
  if (condition.test == Condition::kNot) return Verdict(kAlways - foresee(condition.parts[0], operation));
  if (condition.test != Condition::kAll && condition.test != Condition::kAny) return kDepends;
  bool is_all = condition.test == Condition::kAll;
  Verdict verdict = is_all ? kAlways : kNever;
  for (const Condition& part : condition.parts) {
    Verdict own = foresee(part, operation);
    verdict = is_all ? std::min(verdict, own) : std::max(verdict, own);
  }
  return verdict;
}

bool holds(const Condition& condition, const Word& word) {
  auto is_within = [&](int value) { return condition.low <= value && value <= condition.high; };
  auto part_holds = [&](const Condition& part) { return holds(part, word); };
  switch (condition.test) {
    case Condition::kForm:
      return word.operation->fits[condition.low];
    case Condition::kField:
      return is_within(condition.field.of(word.bits));
    case Condition::kSize:
      return is_within(word.size);
    case Condition::kOperand:
      return std::any_of(word.uses.begin(), word.uses.end(), [&](const Usage& use) {
        return condition.selection.takes(use) && is_within(use.count());
      });
    case Condition::kReuses:
      return std::any_of(word.uses.begin(), word.uses.end(), [&](const Usage& use) {
        return condition.selection.takes(use) && word.writes(use);
      });
    case Condition::kAll:
      return std::all_of(condition.parts.begin(), condition.parts.end(), part_holds);
    case Condition::kAny:
      return std::any_of(condition.parts.begin(), condition.parts.end(), part_holds);
    default:
      return !holds(condition.parts[0], word);
  }
}

}  // namespace

Vocabulary::Vocabulary(Engine engine)
    : engine(std::move(engine)), operations_(this->engine.table->forms.size()) {}

Vocabulary::~Vocabulary() {
  for (auto& operation : operations_) delete operation.load();
}

const Operation& Vocabulary::operation(const Form& form) {
  const Operation* known = operations_[form.number].load();
  if (known) return *known;
  auto made = std::make_unique<Operation>(describe(form.number));
  made->opcode_mask = form.mask;
  for (size_t side = 0; side < sides.size(); ++side) {
    Verdict verdict = foresee(sides[side].condition, *made);
    if (verdict != kNever) made->sides.emplace_back(side, verdict == kAlways);
  }
  // Another thread may have been quicker.
  return operations_[form.number].compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

Usage Vocabulary::usage(Registers range, uint8_t access, uint32_t role) const {
  uint32_t spanned = low_mask(zones[range.end - 1] + 1) & ~low_mask(zones[range.first]);
  return {range, access, role, spanned};
}

Lexicon::Lexicon(Vocabulary& vocabulary)
    : vocabulary_(vocabulary), printer_(vocabulary.engine), slots_(256) {}

const Word& Lexicon::word(std::string_view code, uint8_t bank) {
  uint8_t size = std::min<size_t>(code.size(), kMaxBytes);
  return word(Bits::load(reinterpret_cast<const uint8_t*>(code.data()), size), size, bank);
}

// Most of a look-up is waiting for memory, so the slots and words of a batch are asked for ahead.
std::vector<const Word*> Lexicon::words(std::string_view code, const std::vector<uint32_t>& offsets) {
  constexpr size_t kBatch = 32;
  std::vector<const Word*> found(offsets.size() - 1);
  auto bytes = reinterpret_cast<const uint8_t*>(code.data());
  for (size_t first = 0; first < found.size(); first += kBatch) {
    size_t count = std::min(kBatch, found.size() - first), places[kBatch];
    Bits bits[kBatch];
    uint8_t sizes[kBatch];
    for (size_t i = 0; i < count; ++i) {
      uint32_t at = offsets[first + i];
      sizes[i] = std::min<size_t>(offsets[first + i + 1] - at, kMaxBytes);
      bits[i] = Bits::load(bytes + at, code.size() - at) & Bits::first_bytes(sizes[i]);
      places[i] = bits[i].hash() & (slots_.size() - 1);
      __builtin_prefetch(&slots_[places[i]]);
    }
    for (size_t i = 0; i < count; ++i) {
      auto start = reinterpret_cast<const char*>(slots_[places[i]]);
      for (size_t line = 0; start && line < 3; ++line) __builtin_prefetch(start + 64 * line);
    }
    for (size_t i = 0; i < count; ++i) found[first + i] = &word(bits[i], sizes[i], 0);
  }
  return found;
}

const Word& Lexicon::word(const Bits& bits, uint8_t size, uint8_t bank) {
  const Word*& known = slot(bits, size, bank);
  if (known) return *known;
  auto* made = new (arena_.allocate(sizeof(Word), alignof(Word))) Word{bits, nullptr, {}, {}, size, bank, 1};
  study(*made);
  known = made;
  if (++size_ > slots_.size() / 3) grow();
  return *made;
}

const Word*& Lexicon::slot(const Bits& bits, uint8_t size, uint8_t bank) {
  size_t mask = slots_.size() - 1;
  for (size_t at = bits.hash() + bank;; ++at) {
    const Word*& word = slots_[at & mask];
    if (!word || (word->bits == bits && word->size == size && word->bank == bank)) return word;
  }
}

void Lexicon::grow() {
  std::vector<const Word*> old(4 * slots_.size());
  old.swap(slots_);
  for (const Word* word : old) {
    if (word) slot(word->bits, word->size, word->bank) = word;
  }
}

void Lexicon::study(Word& word) {
  uses_.clear();
  const Form* form = printer_.decode<Printer::kSpans>(word.bits.bytes(), word.size, 0);
  if (form && printer_.size == word.size) {
    word.operation = &vocabulary_.operation(*form);
    for (size_t i = 0; i < printer_.spans.size(); ++i) {
      if (printer_.spans[i].node->kind == Kind::kOperand) add_operand(word, i);
    }
    uses_.insert(uses_.end(), word.operation->implicit.begin(), word.operation->implicit.end());
    for (auto& [bit, use] : word.operation->flagged) {
      if (word.bits.get(bit, 1)) uses_.push_back(use);
    }
  }
  auto* kept = static_cast<Usage*>(arena_.allocate(sizeof(Usage) * (uses_.size() + 1), alignof(Usage)));
  std::copy(uses_.begin(), uses_.end(), kept);
  word.uses = {kept, uint32_t(uses_.size())};
  if (!word.operation) return;

  // The table calls a destination read where it is only kept, or not even that.
  bool fills = holds(vocabulary_.sides[vocabulary_.fills].condition, word);
  if (fills || holds(vocabulary_.sides[vocabulary_.keeps].condition, word)) {
    for (Usage* use = kept; use < kept + uses_.size(); ++use) {
      if (use->access & kWrites && use->role & vocabulary_.data_roles)
        use->access = fills ? kWrites : kWrites | kKeeps;
    }
  }
  find_sides(word);
  if (word.is(vocabulary_.idles)) word.states += vocabulary_.idle_states.of(word.bits);
}

void Lexicon::add_operand(const Word& word, size_t index) {
  const std::vector<Span>& spans = printer_.spans;
  auto& operand = spans[index].node->as<Operand>();
  if (operand.access.empty()) return;
  uint8_t access =
      (operand.access.front() == 'r' ? kReads : 0) | (operand.access.back() == 'w' ? kWrites : 0);
  uint32_t role = role_of(operand);
  auto add_named = [&](const auto& names, std::string_view name) {
    auto found = names.find(name);
    if (found == names.end()) return;
    for (Registers range : found->second) uses_.push_back(vocabulary_.usage(range, access, role));
  };
  if (role == vocabulary_.implicit_role) return add_named(vocabulary_.implicit_names, operand.role);

  size_t before = uses_.size();
  for (size_t i = index + 1; i < spans.size() && spans[i].depth > spans[index].depth; ++i) {
    const Node& node = *spans[i].node;
    if (node.kind == Kind::kRegister) {
      auto& reg = node.as<Register>();
      for (auto& [name, file] : vocabulary_.files) {
        if (name != reg.file.printed) continue;
        int first = file.first + spans[i].value;
        int count = std::min<int64_t>(reg.count, reg.limit - spans[i].value);
        for (int slot = 0; word.bank && slot < 4 && file == vocabulary_.banked; ++slot) {
          if (role & word.operation->bank_roles[slot])
            first += vocabulary_.bank_size * (word.bank >> 2 * slot & 3);
        }
        Registers range{uint16_t(first), uint16_t(std::min<int>(first + count, file.end))};
        if (range.count() == 1 && role & vocabulary_.data_roles) range.halves = word.operation->data_halves;
        if (range.count() > 0) uses_.push_back(vocabulary_.usage(range, access, role));
        break;
      }
    } else if (node.kind == Kind::kNames) {
      std::string_view name = node.as<Names>().find(spans[i].value)->text.printed;
      if (uses_.size() > before && (name == ".l" || name == ".h")) {
        uses_.back().halves = name == ".l" ? kLow : kHigh;
      } else {
        add_named(vocabulary_.names, name);
      }
    }
  }
}

uint32_t Lexicon::role_of(const Operand& operand) {
  auto& [known, role] = recent_roles_[uintptr_t(&operand) * 0x9E3779B97F4A7C15ull >> 54];
  if (known != &operand) {
    auto found = vocabulary_.roles.find(operand.role);
    known = &operand;
    role = found == vocabulary_.roles.end() ? vocabulary_.other_role : found->second;
  }
  return role;
}

void Lexicon::find_sides(Word& word) const {
  uint32_t zones[8] = {};  // by a set of accesses
  for (const Usage& use : word.uses) {
    for (int access = 1; access < 8; ++access) zones[access] |= use.access & access ? use.zones : 0;
  }
  for (auto [number, is_settled] : word.operation->sides) {
    const Side& side = vocabulary_.sides[number];
    const Selection& selection = side.selection;
    auto takes = [&](const Usage& use) { return selection.takes(use); };
    if (selection.access) {
      if (!(zones[selection.access] & selection.zones)) continue;
      if (~selection.roles && std::none_of(word.uses.begin(), word.uses.end(), takes)) continue;
    }
    if (is_settled || holds(side.condition, word)) word.sides.add(number);
  }
}

}  // namespace gpuasm::flow
