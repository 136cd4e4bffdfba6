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

// The first `size` of the `available` bytes.
Bits first_bytes(const uint8_t* code, size_t size, size_t available) {
  if (size > sizeof(uint64_t) || available < sizeof(uint64_t)) return Bits::load(code, size);
  uint64_t low;
  std::memcpy(&low, code, sizeof low);
  return {{low & low_mask(8 * size), 0, 0}};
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
    if (verdict != kNever) made->possible.add(side);
    if (verdict == kDepends) made->open.add(side);
  }
  // Another thread may have been quicker.
  return operations_[form.number].compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

void Vocabulary::index_sides() {
  for (size_t side = 0; side < sides.size(); ++side) {
    const Selection& selection = sides[side].selection;
    if (!selection.access) without_operands_.add(side);
    for (int access = 0; access < 8; ++access) {
      if (access & selection.access) by_access_[access].add(side);
    }
    for (int bit = 0; bit < 32; ++bit) {
      if (selection.roles >> bit & 1) by_role_[bit].add(side);
      if (selection.zones >> bit & 1) by_zone_[bit].add(side);
    }
  }
}

SideSet Vocabulary::takers(Array<Usage> uses) const {
  SideSet all = without_operands_;
  for (const Usage& use : uses) {
    SideSet own;
    for (uint32_t left = use.zones; left; left &= left - 1) own.add(by_zone_[__builtin_ctz(left)]);
    own.keep(by_access_[use.access]);
    own.keep(by_role_[__builtin_ctz(use.role)]);
    all.add(own);
  }
  return all;
}

Lexicon::Lexicon(Vocabulary& vocabulary)
    : vocabulary_(vocabulary), printer_(vocabulary.engine), slots_(256) {}

const Word& Lexicon::word(std::string_view code, uint8_t bank) {
  uint8_t size = std::min<size_t>(code.size(), kMaxBytes);
  Bits bits = Bits::load(reinterpret_cast<const uint8_t*>(code.data()), size);
  reserve(size_ + 1);
  return word(bits, bits.hash() + bank, size, bank);
}

// Most of a look-up is waiting for memory, so the slots and words of a batch are asked for ahead.
std::vector<const Word*> Lexicon::words(std::string_view code, const std::vector<uint32_t>& offsets) {
  constexpr size_t kBatch = 32;
  std::vector<const Word*> found(offsets.size() - 1);
  auto bytes = reinterpret_cast<const uint8_t*>(code.data());
  for (size_t first = 0; first < found.size(); first += kBatch) {
    reserve(size_ + kBatch);
    size_t count = std::min(kBatch, found.size() - first), mask = slots_.size() - 1;
    Bits bits[kBatch];
    uint32_t hashes[kBatch];
    uint8_t sizes[kBatch];
    for (size_t i = 0; i < count; ++i) {
      uint32_t at = offsets[first + i];
      sizes[i] = std::min<size_t>(offsets[first + i + 1] - at, kMaxBytes);
      bits[i] = first_bytes(bytes + at, sizes[i], code.size() - at);
      hashes[i] = bits[i].hash();
      __builtin_prefetch(&slots_[hashes[i] & mask]);
    }
    for (size_t i = 0; i < count; ++i) {
      const Slot& slot = slots_[hashes[i] & mask];
      auto start = reinterpret_cast<const char*>(slot.word);
      for (size_t line = 0; slot.hash == hashes[i] && line < 3; ++line) __builtin_prefetch(start + 64 * line);
    }
    for (size_t i = 0; i < count; ++i) found[first + i] = &word(bits[i], hashes[i], sizes[i], 0);
  }
  return found;
}

const Word& Lexicon::word(const Bits& bits, uint32_t hash, uint8_t size, uint8_t bank) {
  size_t mask = slots_.size() - 1, at = hash & mask;
  for (; const Word* known = slots_[at].word; at = (at + 1) & mask) {
    if (slots_[at].hash == hash && known->bits == bits && known->size == size && known->bank == bank)
      return *known;
  }
  void* place = arena_.allocate(sizeof(Word), alignof(Word));
  auto* made = new (place) Word{bits, nullptr, {}, {}, size, bank, 1, 0};
  study(*made);
  slots_[at] = {made, hash};
  ++size_;
  return *made;
}

void Lexicon::reserve(size_t count) {
  if (2 * count <= slots_.size()) return;
  std::vector<Slot> old(4 * slots_.size());
  old.swap(slots_);
  size_t mask = slots_.size() - 1;
  for (const Slot& slot : old) {
    if (!slot.word) continue;
    size_t at = slot.hash & mask;
    while (slots_[at].word) at = (at + 1) & mask;
    slots_[at] = slot;
  }
}

void Lexicon::study(Word& word) {
  // Decoding is quicker with room to spare, but then the zeros after the word may pass for a part of it.
  const Form* form = printer_.decode<Printer::kSpans>(word.bits.bytes(), kMaxBytes, 0);
  if (!form || printer_.size != word.size)
    form = printer_.decode<Printer::kSpans>(word.bits.bytes(), word.size, 0);
  if (!form || printer_.size != word.size) return;
  const Operation& operation = vocabulary_.operation(*form);
  word.operation = &operation;
  uses_.clear();
  for (size_t i = 0; i < printer_.spans.size(); ++i) {
    if (printer_.spans[i].node->kind == Kind::kOperand) add_operand(word, i);
  }
  for (const Usage& use : operation.implicit) uses_.push_back(use);
  for (auto& [bit, use] : operation.flagged) {
    if (word.bits.get(bit, 1)) uses_.push_back(use);
  }
  auto* kept = static_cast<Usage*>(arena_.allocate(sizeof(Usage) * uses_.size(), alignof(Usage)));
  std::copy(uses_.begin(), uses_.end(), kept);
  word.uses = {kept, uint32_t(uses_.size())};

  // The table calls a destination read where it is only kept, or not even that.
  bool fills = is(word, vocabulary_.fills), keeps = is(word, vocabulary_.keeps);
  for (Usage* use = kept; use < kept + uses_.size(); ++use) {
    if (!(use->access & kWrites)) continue;
    word.written |= use->zones;
    if ((fills || keeps) && use->role & vocabulary_.data_roles) use->access = fills ? kWrites : kWrites | kKeeps;
  }
  SideSet candidates = vocabulary_.takers(word.uses);
  candidates.keep(operation.possible);
  word.sides = candidates;
  candidates.each_in(operation.open, [&](int side) {
    if (!holds(vocabulary_.sides[side].condition, word)) word.sides.remove(side);
  });
  if (word.is(vocabulary_.idles)) word.states += vocabulary_.idle_states.of(word.bits);
}

bool Lexicon::is(const Word& word, int side) const {
  return word.operation->possible.has(side) && holds(vocabulary_.sides[side].condition, word);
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
      add_register(word, spans[i], access, role);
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

void Lexicon::add_register(const Word& word, const Span& span, uint8_t access, uint32_t role) {
  auto& reg = span.node->as<Register>();
  std::string_view printed = reg.file.printed;
  for (auto& [name, file] : vocabulary_.files) {
    if (name.size() != printed.size() || name[0] != printed[0] || (name.size() > 1 && name != printed)) continue;
    int first = file.first + span.value;
    for (int slot = 0; word.bank && slot < 4 && file == vocabulary_.banked; ++slot) {
      if (role & word.operation->bank_roles[slot]) first += vocabulary_.bank_size * (word.bank >> 2 * slot & 3);
    }
    int end = std::min<int64_t>(first + std::min<int64_t>(reg.count, reg.limit - span.value), file.end);
    if (end <= first) return;
    Usage& use = uses_.emplace_back();
    use.first = first;
    use.end = end;
    if (end == first + 1 && role & vocabulary_.data_roles) use.halves = word.operation->data_halves;
    use.access = access;
    use.role = role;
    use.zones = vocabulary_.zones_of(first, end);
    return;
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

}  // namespace gpuasm::flow
