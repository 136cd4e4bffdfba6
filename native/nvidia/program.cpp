#include "nvidia/program.hpp"

#include <bitset>
#include <charconv>

namespace gpuasm::sass {
namespace {

constexpr int kGuardField = 12, kFirstField = 24, kSecondField = 32, kThirdField = 64, kConditionField = 87;
// Where the scheduling fields start, as `control.py` has them.
constexpr int kStallBits = 105, kWriteBarrierBits = 110, kReadBarrierBits = 113, kWaitBits = 116,
              kReuseBits = 122;
constexpr int kReuseSlots = 3;
// The stall and the yield flag, as a `.reuse` needs them.
constexpr int kReusingWidth = 5, kReusing = 0x11;
constexpr int kMaxCount = 63;
constexpr size_t kNone = std::string_view::npos;

// The number that follows `prefix`, or 0.
int number_after(std::string_view text, std::string_view prefix, int base) {
  int value = 0;
  if (size_t at = text.find(prefix); at != kNone)
    std::from_chars(text.data() + at + prefix.size(), text.data() + text.size(), value, base);
  return value;
}

// `@!P2`, `@UP0` or `@!PT`.
Guard read_guard(std::string_view text) {
  bool negated = text.find('!') != kNone;
  if (!is_digit(text.back())) return negated ? kNever : kAlways;
  int file = text.find('U') != kNone ? kUniformPredicate : kPredicate;
  return (kFileStarts[file] + (text.back() - '0')) * 2 + negated;
}

// `DEPBAR.LE SB2, 0x1, {4,3}` or `WARPGROUP.DEPBAR.LE gsb0, 0x1`. A count in a register is taken to be 0.
void read_dependency_barrier(Instruction& instruction, std::string_view operands) {
  if (operands.find("gsb") != kNone) instruction.counted = kGroupScoreboard;
  if (operands.find("SB") != kNone) instruction.counted = number_after(operands, "SB", 10) % kGroupScoreboard;
  instruction.allowed = std::min(number_after(operands, "0x", 16), kMaxCount);
  for (char c : operands.substr(std::min(operands.find('{'), operands.size())))
    if (c >= '0' && c < '0' + kGroupScoreboard) instruction.drains |= 1 << (c - '0');
}

// Where a constant or a uniform register is the third source, it takes the second's field and the two swap.
bool swaps_sources(const Bits& word) {
  int sources = word.get(9, 3);
  return sources == 2 || sources == 3 || sources == 7;
}

int usual_field(const Bits& word, int field) {
  return field == kThirdField && swaps_sources(word) ? kSecondField : field;
}

// Whether the text of `word` has `.reuse` on the register in this field.
bool shows_reuse(const Engine& engine, const Bits& word, int field) {
  Printer printer(engine);
  if (!printer.decode<Printer::kText | Printer::kSpans>(word.bytes(), kWordBytes, 0)) return false;
  return std::any_of(printer.spans.begin(), printer.spans.end(), [&](const Span& span) {
    if (span.node->kind != Kind::kRegister) return false;
    auto& slices = span.node->as<Register>().field.slices;
    std::string_view rest = printer.line.trimmed().substr(span.start);
    return slices.size() && slices[0].start == field && rest.find(".reuse") < rest.find(',');
  });
}

}  // namespace

void Instruction::set_scheduling(const uint8_t* word) {
  Bits bits = Bits::load(word, kWordBytes);
  auto barrier = [&](int start) {
    return bits.get(start, 3) < kGroupScoreboard ? bits.get(start, 3) : kNoScoreboard;
  };
  stall = bits.get(kStallBits, 4);
  waits = bits.get(kWaitBits, 6);
  write_barrier = ends_group ? kGroupScoreboard : barrier(kWriteBarrierBits);
  read_barrier = barrier(kReadBarrierBits);
}

void Program::settle_optional(bool always) {
  std::bitset<UINT8_MAX + 1> has_barriers;  // by unit, which its queue stands for
  for (const Instruction& each : instructions) {
    if (each.write_barrier != kNoScoreboard || each.read_barrier != kNoScoreboard)
      has_barriers.set(each.traits.read_queue);
  }
  for (Instruction& each : instructions)
    if (each.traits.optional) each.traits.variable = always || has_barriers[each.traits.read_queue];
}

bool Program::changes(const Instruction& instruction, Guard guard) const {
  if (guard <= kNever) return false;
  for (const Operand& operand : operands(instruction))
    if (operand.writes && operand.holds(guard / 2)) return true;
  return false;
}

Program Decoder::decode(const uint8_t* code, size_t size) {
  Program program;
  program.instructions.resize(size / kWordBytes);
  Printer printer(engine_);
  std::string text, head;
  for (Instruction& instruction : program.instructions) {
    const uint8_t* word = code + (&instruction - program.instructions.data()) * kWordBytes;
    instruction.first_operand = instruction.end_operand = program.all_operands.size();
    if (const Form* form = printer.decode<Printer::kText>(word, kWordBytes, 0)) {
      text = printer.line.trimmed();
      std::string_view rest = text;
      if (size_t space = rest.find(' '); space != kNone && rest[0] == '@')
        instruction.guard = read_guard(rest.substr(0, space)), rest.remove_prefix(space + 1);
      head = rest.substr(0, rest.find(' '));
      rest.remove_prefix(head.size());
      auto known = heads_.find(head);
      if (known == heads_.end()) known = heads_.emplace(head, Head{describe_(head), {}}).first;
      instruction.traits = known->second.traits, instruction.valid = true;
      instruction.in_group = head.find("GMMA") != kNone;
      instruction.meets = head.rfind("BAR.", 0) == 0 && head.find("ARV") == kNone;
      instruction.blocks = instruction.meets && head.find("DEFER") == kNone;
      if (head.find("DEPBAR") != kNone) {
        if (instruction.guard == kAlways) read_dependency_barrier(instruction, rest);
      } else {
        instruction.ends_group = rest.find("gsb0") != kNone;
      }
      bool walked = !printer.walk<Printer::kSpans>(*form, form->effects, Bits(printer.word), 0);
      if (walked && instruction.guard != kNever)
        add_operands(program, instruction, known->second, *form, printer, rest);
    }
    instruction.set_scheduling(word);
  }
  program.settle_optional(false);
  return program;
}

// Adders and some compares take their second source through the third slot. The text tells, where it can.
int Decoder::reuse_slot(Head& head, const Form& form, const Bits& word, uint8_t field) const {
  for (const Slot& slot : head.slots)
    if (slot.form == &form && slot.field == field) return slot.number;
  int usual = usual_field(word, field);
  int8_t number = usual == kFirstField ? 0 : usual == kSecondField ? 1 : usual == kThirdField ? 2 : -1;
  Bits reusing =
      word.with(Bits::at(kStallBits, kReusingWidth), Bits::at(kStallBits, kReusingWidth, kReusing));
  for (int slot = 0; slot < kReuseSlots; ++slot) {
    Bits flagged = reusing.with(Bits::at(kReuseBits, kReuseSlots + 1), Bits::at(kReuseBits + slot, 1));
    if (shows_reuse(engine_, flagged, field)) number = slot;
  }
  head.slots.push_back({&form, field, number});
  return number;
}

void Decoder::add_operands(Program& program, Instruction& instruction, Head& head, const Form& form,
                           const Printer& printer, std::string_view text) {
  for (const Span& span : printer.spans) {
    if (span.node->kind != Kind::kAccess) continue;
    auto& access = span.node->as<Access>();
    File file = File(std::find(kFileNames, kFileNames + kFiles, access.file) - kFileNames);
    if (file == kFiles) continue;
    int limit = std::min(access.limit, kFileStarts[file + 1] - kFileStarts[file]);
    if (span.value < 0 || span.value >= limit || access.count < 1) continue;
    int count = std::min<int>(access.count, limit - span.value), lower = (count + 1) / 2;
    uint16_t first = kFileStarts[file] + span.value;
    uint8_t field = access.field.slices.size() ? access.field.slices[0].start : 0;
    int8_t slot = file == kGeneral ? reuse_slot(head, form, printer.word, field) : -1;
    if (file == kGeneral) field = usual_field(printer.word, field);
    // A slot's bit means something else where the text has no `.reuse`.
    bool is_kept = slot >= 0 && printer.word.get(kReuseBits + slot, 1) && text.find(".reuse") != kNone;
    // nvdisasm's life ranges have a load write its condition, but it is scheduled as the source that it is.
    bool is_condition = file == kPredicate && (field == kConditionField || field == kThirdField);
    for (char mode : is_condition ? "r" : access.access) {
      bool writes = mode == 'w', reused = !writes && is_kept;
      bool is_distinct = !writes && (access.count > 1 || field == kGuardField);
      Port port{instruction.traits.operation, file, writes, false, uint8_t(is_distinct ? field : 0)};
      uint8_t whole = access.field.bias ? 0 : std::min(access.count, 255);
      program.all_operands.push_back(
          {first, uint8_t(lower), whole, slot, file, writes, reused, number(port)});
      if (count == lower) continue;
      port.upper = true;
      program.all_operands.push_back(
          {uint16_t(first + lower), uint8_t(count - lower), 0, slot, file, writes, reused, number(port)});
    }
  }
  instruction.end_operand = program.all_operands.size();
}

uint32_t Decoder::number(const Port& port) {
  uint64_t key =
      uint64_t(port.operation) << 16 | port.field << 8 | port.file << 2 | port.writes << 1 | port.upper;
  auto [found, is_new] = port_numbers_.try_emplace(key, ports_.size());
  if (is_new) ports_.push_back(port);
  return found->second;
}

}  // namespace gpuasm::sass
