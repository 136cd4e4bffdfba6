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

// Narrows `use` from a whole file to the registers that a word names there. Whether it names any.
bool narrow(Usage& use, const Register& reg, const Word& word, const Vocabulary& vocabulary) {
  int64_t number = reg.field.value(word.bits);
  int first = use.first + number;
  for (int slot = 0; word.bank && slot < 4 && use.first == vocabulary.banked.first; ++slot) {
    if (use.role & word.operation->bank_roles[slot])
      first += vocabulary.bank_size * (word.bank >> 2 * slot & 3);
  }
  int end = std::min<int64_t>(first + std::min<int64_t>(reg.count, reg.limit - number), use.end);
  if (end <= first) return false;
  use.first = first;
  use.end = end;
  use.zones = vocabulary.zones_of(first, end);
  return true;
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

Lexicon::Lexicon(Vocabulary& vocabulary) : vocabulary_(vocabulary), shapes_(vocabulary.engine) {}

void Lexicon::start(size_t count) {
  constexpr size_t kUsualSize = sizeof(Word) + 5 * sizeof(Usage), kSpare = 64;
  arena_.reset();
  if (count + kSpare > capacity_) {
    capacity_ = 2 * count + kSpare;
    memory_.reset(new std::byte[capacity_ * kUsualSize]);
  }
  arena_.emplace(memory_.get(), capacity_ * kUsualSize);
}

const Word& Lexicon::word(std::string_view code, size_t size, uint8_t bank) {
  size = std::min<size_t>(size, kMaxBytes);
  Bits bits = first_bytes(reinterpret_cast<const uint8_t*>(code.data()), size, code.size());
  void* place = arena_->allocate(sizeof(Word), alignof(Word));
  auto* made = new (place) Word{bits, nullptr, {}, {}, uint8_t(size), bank, 1, 0};
  study(*made);
  return *made;
}

void Lexicon::study(Word& word) {
  const shapes::Shape* shape = shapes_.find(word.bits, kMaxBytes);
  // The zeros after the word may have passed for a part of it.
  if (!shape || shape->size != word.size) shape = shapes_.find(word.bits, word.size);
  if (!shape || shape->size != word.size) return;
  const Operation& operation = vocabulary_.operation(*shape->form);
  word.operation = &operation;
  const std::vector<Place>& places = layout(*shape, operation).places;
  size_t most = places.size() + operation.flagged.size();
  auto* kept = static_cast<Usage*>(arena_->allocate(sizeof(Usage) * most, alignof(Usage)));
  Usage* end = kept;
  for (const Place& place : places) {
    *end = place.use;
    if (!place.reg || narrow(*end, *place.reg, word, vocabulary_)) ++end;
  }
  for (auto& [bit, use] : operation.flagged) {
    if (word.bits.get(bit, 1)) *end++ = use;
  }
  word.uses = {kept, uint32_t(end - kept)};

  // The table calls a destination read where it is only kept, or not even that.
  bool fills = is(word, vocabulary_.fills), keeps = is(word, vocabulary_.keeps);
  for (Usage* use = kept; use < end; ++use) {
    if (!(use->access & kWrites)) continue;
    word.written |= use->zones;
    if ((fills || keeps) && use->role & vocabulary_.data_roles)
      use->access = fills ? kWrites : kWrites | kKeeps;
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

const Lexicon::Layout& Lexicon::layout(const shapes::Shape& shape, const Operation& operation) {
  size_t number = shape.number + 1;
  if (number >= layouts_.size()) layouts_.resize(2 * number + 1);
  Layout& made = layouts_[number];
  if (made.is_known) return made;
  made = {shape.number >= 0, {}};
  for (size_t index = 0; index < shape.spans.size(); ++index) {
    if (shape.spans[index].node->kind == Kind::kOperand) add_operand(shape.spans, index, operation, made);
  }
  for (const Usage& use : operation.implicit) made.places.push_back({use, nullptr});
  return made;
}

void Lexicon::add_operand(const std::vector<Span>& spans, size_t index, const Operation& operation,
                          Layout& layout) {
  auto& operand = spans[index].node->as<Operand>();
  if (operand.access.empty()) return;
  uint8_t access =
      (operand.access.front() == 'r' ? kReads : 0) | (operand.access.back() == 'w' ? kWrites : 0);
  auto listed = vocabulary_.roles.find(operand.role);
  uint32_t role = listed == vocabulary_.roles.end() ? vocabulary_.other_role : listed->second;
  std::vector<Place>& places = layout.places;
  auto add_named = [&](const auto& names, std::string_view name) {
    auto found = names.find(name);
    if (found == names.end()) return;
    for (Registers range : found->second) places.push_back({vocabulary_.usage(range, access, role), nullptr});
  };
  if (role == vocabulary_.implicit_role) return add_named(vocabulary_.implicit_names, operand.role);

  size_t before = places.size();
  for (size_t i = index + 1; i < spans.size() && spans[i].depth > spans[index].depth; ++i) {
    const Node& node = *spans[i].node;
    if (node.kind == Kind::kRegister) {
      auto& reg = node.as<Register>();
      for (auto [name, file] : vocabulary_.files) {
        if (name != reg.file.printed) continue;
        if (reg.count == 1 && role & vocabulary_.data_roles) file.halves = operation.data_halves;
        places.push_back({{file, access, role, 0}, &reg});
      }
    } else if (node.kind == Kind::kNames) {
      std::string_view name = node.as<Names>().find(spans[i].value)->text.printed;
      if (places.size() > before && (name == ".l" || name == ".h")) {
        places.back().use.halves = name == ".l" ? kLow : kHigh;
      } else {
        add_named(vocabulary_.names, name);
      }
    }
  }
}

}  // namespace gpuasm::flow
