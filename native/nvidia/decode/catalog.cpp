#include "nvidia/decode/catalog.hpp"

namespace gpuasm::sass {
namespace {

constexpr int kFirstField = 24, kSecondField = 32, kThirdField = 64;
constexpr int kReuseSlots = 3;
// The stall and the yield flag, as a `.reuse` needs them.
constexpr int kReusingWidth = 5, kReusing = 0x11;
constexpr int64_t kMaxCount = 63;
// ptxas puts a move's constant at one of these bits: the first in a 32-bit move, the second in a 64-bit one.
constexpr int kConstantBits[] = {32, 24};

File file_named(std::string_view name) {
  return File(std::find(kFileNames, kFileNames + kFiles, name) - kFileNames);
}

Guard guard_of(const Decoder& decoder) {
  const Record* guard = decoder.find("guard");
  if (!guard || guard->kind != Record::kRegister) return kAlways;
  bool negated = guard->modifiers.has("not");
  if (guard->part().number < 0) return negated ? kNever : kAlways;
  return kFileStarts[guard->part().file == "UP" ? kUniformPredicate : kPredicate] * 2 + negated;
}

bool names_group(const Record& record) {
  return record.kind == Record::kKeyword && has_prefix(record.text, "gsb");
}

// Whether a register of this file, or of its uniform twin, is among the printed operands.
bool prints_register(const Decoder& decoder, File file, File uniform) {
  return std::any_of(decoder.records.begin(), decoder.records.end(), [&](const Record& record) {
    if (record.kind != Record::kRegister || record.presence != Record::kPrinted) return false;
    return record.part().file == kFileNames[file] || record.part().file == kFileNames[uniform];
  });
}

// The field of a branch's target, unless a register has a part in that.
const Field* direct_target(const Engine& engine, const Decoder& decoder, const Traits& traits) {
  if (traits.indirect) return nullptr;
  if (traits.transfer != flow::kJump && prints_register(decoder, kGeneral, kUniform)) return nullptr;
  Printer printer(engine);
  printer.walk<Printer::kSpans>(*decoder.form, decoder.form->root, decoder.word, 0);
  for (const Span& span : printer.spans) {
    if (span.node->kind == Kind::kTarget) return &span.node->as<Target>().field;
  }
  return nullptr;
}

void read_address(const Engine& engine, const Decoder& decoder, Shape& shape) {
  auto is_wanted = [&](const Record& record) {
    return record.kind == Record::kConstant || (record.kind == Record::kMemory && shape.traits->is_local);
  };
  auto record = std::find_if(decoder.records.begin(), decoder.records.end(), is_wanted);
  if (record == decoder.records.end()) return;
  Printer printer(engine);
  printer.walk<Printer::kSpans>(*decoder.form, decoder.form->root, decoder.word, 0);
  Few<const Field*, 2> registers;
  for (const Part& part : record->parts) {
    Kind kind = part.is_register ? Kind::kRegister : Kind::kNumber;
    auto span = std::find_if(printer.spans.begin(), printer.spans.end(), [&](const Span& each) {
      return each.node->kind == kind && each.node->as<FieldNode>().field.start() == part.field;
    });
    if (span == printer.spans.end()) continue;  // a zero, or a zero register
    const Field* field = &span->node->as<FieldNode>().field;
    bool is_last = part.bracket == record->brackets;
    if (!part.is_register) {
      (is_last ? shape.offset : shape.bank).terms.add(field);
    } else if (is_last && part.file != kFileNames[kGeneral]) {
      return;
    } else if (is_last || record->kind == Record::kConstant) {
      registers.add(field);
    }
  }
  shape.reads_constant = record->kind == Record::kConstant && !registers.size();
  if (record->kind == Record::kMemory && registers.size() == 1) shape.local_base = registers[0];
}

void add_address(const Shape& shape, const Bits& word, uint32_t index, Decoded& decoded) {
  int64_t start = shape.offset.of(word), end = start + shape.traits->access_size;
  if (shape.reads_constant) {
    decoded.constant_reads.push_back({index, shape.bank.of(word), end});
  } else if (shape.local_base->value(word) == kStackPointer) {
    decoded.stack_accesses.push_back({index, start, end});
  }
}

// `DEPBAR.LE SB2, 0x1, {4,3}` or `WARPGROUP.DEPBAR.LE gsb0, 0x1`. A count in a register is taken to be 0.
void read_waits(const Decoder& decoder, Instruction& instruction) {
  for (const Record& record : decoder.records) {
    if (names_group(record)) {
      instruction.counted = kGroupScoreboard;
    } else if (record.kind == Record::kKeyword) {
      instruction.drains = record.raw & low_mask(kGroupScoreboard);
    } else if (record.kind == Record::kImmediate) {
      instruction.allowed = std::min(record.part().integer, kMaxCount);
    } else if (record.kind == Record::kRegister && record.part().file == "SB") {
      instruction.counted = unsigned(record.part().number) % kGroupScoreboard;
    }
  }
}

// Where a constant or a uniform register is the third source, it takes the second's field and the two swap.
int usual_field(const Bits& word, int field) {
  int sources = word.get(9, 3);
  bool swaps = sources == 2 || sources == 3 || sources == 7;
  return field == kThirdField && swaps ? kSecondField : field;
}

// Whether the register in this field has `.reuse`; for -1, whether any has.
bool is_reused(const Decoder& decoder, int field) {
  for (const Record& record : decoder.records) {
    for (const Part& part : record.parts) {
      if (record.modifiers.has("reuse") && (field < 0 || part.field == field)) return true;
    }
  }
  return false;
}

void add_operands(const Shape& shape, const Bits& word, std::vector<Operand>& operands) {
  for (const Shape::Use& use : shape.uses) {
    int64_t number = use.field->value(word);
    if (number < 0 || number >= use.limit) continue;
    int count = std::min<int>(use.lower.count, use.limit - number);
    Operand operand = use.lower;
    operand.first += number;
    operand.count = (count + 1) / 2;
    operands.push_back(operand);
    if (count == 1) continue;
    operand.first += operand.count;
    operand.count = count / 2;
    operand.whole = 0;
    operand.port = use.upper_port;
    operands.push_back(operand);
  }
}

// For each instruction, whether some word holds the offset or the address of its end where a move has its
// constant.
std::vector<bool> loaded_ends(const uint8_t* code, size_t size, int64_t address) {
  std::vector<bool> is_loaded(size / kWordBytes);
  for (size_t offset = 0; offset + kWordBytes <= size; offset += kWordBytes) {
    Bits word = Bits::load(code + offset, kWordBytes);
    for (int start : kConstantBits) {
      for (uint64_t end : {word.get(start, 32), word.get(start, 32) - address}) {
        if (end % kWordBytes == 0 && end > 0 && end <= size) is_loaded[end / kWordBytes - 1] = true;
      }
    }
  }
  return is_loaded;
}

// A call is a far branch if nothing returns, or if nothing loads its return offset. A recursive one gets its
// offset by relocation.
void find_far_branches(const uint8_t* code, size_t size, Decoded& decoded) {
  const bool has_return = std::any_of(decoded.branches.begin(), decoded.branches.end(),
                                      [](const Branch& each) { return each.kind == flow::kReturn; });
  std::vector<bool> is_loaded;
  for (Branch& branch : decoded.branches) {
    if (branch.kind != flow::kCall || !branch.is_direct) continue;
    std::vector<int64_t> targets = decoded.targets(branch);
    if (targets.empty() || targets == std::vector{decoded.address}) continue;
    if (is_loaded.empty()) is_loaded = loaded_ends(code, size, decoded.address);
    if (!has_return || !is_loaded[branch.index]) branch.kind = flow::kJump;
  }
}

}  // namespace

void Catalog::decode(const uint8_t* code, size_t size, const Describe& describe, Decoded& decoded) {
  Decoder decoder(engine_);
  Shape spare;
  decoded.instructions.assign((size + kWordBytes - 1) / kWordBytes, {&undecoded_});
  decoded.all_operands.reserve(4 * decoded.instructions.size());
  for (uint32_t index = 0; index < size / kWordBytes; ++index) {
    Bits word = Bits::load(code + size_t(index) * kWordBytes, kWordBytes);
    const Shape& known = shape(word, decoder, describe, spare);
    Instruction& instruction = decoded.instructions[index];
    instruction.traits = known.traits;
    instruction.guard = known.guard > kNever ? known.guard + 2 * word.get(kGuardBit, 3) : known.guard;
    instruction.ends_group = known.ends_group;
    instruction.set_scheduling(word);
    instruction.first_operand = decoded.all_operands.size();
    add_operands(known, word, decoded.all_operands);
    instruction.operand_count = decoded.all_operands.size() - instruction.first_operand;

    if (known.reads_constant || known.local_base) add_address(known, word, index, decoded);
    if (known.traits->waits_by_operand && known.guard == kAlways) {
      decoder.decode(word.bytes(), kWordBytes, 0);
      read_waits(decoder, instruction);
    }
    if (known.traits->transfer != flow::kNext) {
      uint64_t end = decoded.address + (index + 1ull) * kWordBytes;
      int64_t target = known.target ? end + known.target->value(word) : 0;
      decoded.branches.push_back({index, known.traits->transfer, known.conditional, !!known.target, target});
    }
  }
  find_far_branches(code, size, decoded);
}

Port Catalog::port(size_t number) {
  std::lock_guard lock(mutex_);
  return ports_.at(number);
}

const Sieve& Catalog::sieve(int opcode) {
  if (const Sieve* known = by_opcode_[opcode].load(std::memory_order_acquire)) return *known;
  std::lock_guard lock(mutex_);
  if (!by_opcode_[opcode]) by_opcode_[opcode] = &sieves_.emplace_back(*engine_.table, opcode);
  return *by_opcode_[opcode];
}

// Two threads may add one shape at once. Its twins are equal, so either will do.
const Shape& Catalog::shape(const Bits& word, Decoder& decoder, const Describe& describe, Shape& spare) {
  ShapeKey key = sieve(word.get(0, kOpcodeBits)).key(word);
  std::atomic<const Shape*>& bucket = buckets_[key.hash() % kBuckets];
  for (const Shape* known = bucket.load(std::memory_order_acquire); known; known = known->next) {
    if (known->key == key) return *known;
  }
  spare = {};
  spare.key = key;
  learn(word, decoder, describe, spare);
  std::lock_guard lock(mutex_);
  if (shapes_.size() == kMaxShapes) return spare;
  spare.next = bucket;
  bucket = &shapes_.emplace_back(std::move(spare));
  return shapes_.back();
}

void Catalog::learn(const Bits& word, Decoder& decoder, const Describe& describe, Shape& shape) {
  shape.traits = &undecoded_;
  if (!decoder.decode(word.bytes(), kWordBytes, 0)) return;
  shape.traits = &traits(decoder, describe);
  shape.guard = guard_of(decoder);
  shape.ends_group =
      shape.traits->in_group && std::any_of(decoder.records.begin(), decoder.records.end(), names_group);
  if (shape.traits->transfer != flow::kNext) {
    shape.conditional = shape.traits->convergence || prints_register(decoder, kPredicate, kUniformPredicate);
    shape.target = direct_target(engine_, decoder, *shape.traits);
  }
  read_address(engine_, decoder, shape);
  if (shape.guard != kNever) add_uses(decoder, shape);
}

const Traits& Catalog::traits(const Decoder& decoder, const Describe& describe) {
  std::string head(decoder.mnemonic);
  for (std::string_view modifier : decoder.modifiers) head.append(".").append(modifier);
  std::unique_lock lock(mutex_);
  if (auto known = heads_.find(head); known != heads_.end()) return known->second;
  lock.unlock();  // `describe` waits for Python, whose thread may be waiting for this lock
  Traits described = describe(decoder.mnemonic, decoder.modifiers);
  lock.lock();
  return heads_.try_emplace(head, described).first->second;
}

// The decoder's own effects leave out a field that holds a zero register in this word.
void Catalog::add_uses(const Decoder& decoder, Shape& shape) {
  Printer printer(engine_);
  const Bits& word = decoder.word;
  if (printer.walk<Printer::kSpans>(*decoder.form, decoder.form->effects, word, 0)) return;
  // A slot's bit means something else in an instruction that shows no `.reuse`.
  bool reuses = is_reused(decoder, -1);
  std::lock_guard lock(mutex_);
  for (const Span& span : printer.spans) {
    if (span.node->kind != Kind::kAccess) continue;
    auto& access = span.node->as<Access>();
    File file = file_named(access.file);
    if (file == kFiles || access.count < 1) continue;
    int field = access.field.slices.size() ? access.field.start() : 0;
    int8_t slot = file == kGeneral ? reuse_slot(decoder, *shape.traits, field) : -1;
    if (file == kGeneral) field = usual_field(word, field);
    uint8_t limit = std::clamp(access.limit, 0, kFileStarts[file + 1] - kFileStarts[file]);
    uint8_t count = std::min(access.count, UINT8_MAX);
    for (char mode : access.access) {
      bool writes = mode == 'w';
      bool is_distinct = !writes && (count > 1 || field == kGuardBit);
      Port port{shape.traits->operation, file, writes, false, uint8_t(is_distinct ? field : 0)};
      Operand lower{uint16_t(kFileStarts[file]), number(port), count, count, slot, file, writes, false};
      lower.reused = !writes && reuses && slot >= 0 && word.get(kReuseBit + slot, 1);
      if (access.field.bias) lower.whole = 0;  // it goes on from another operand
      port.upper = count > 1;
      shape.uses.push_back({&access.field, lower, number(port), limit});
    }
  }
}

// Adders and some compares take their second source through the third slot. Trying each slot's flag tells.
int8_t Catalog::reuse_slot(const Decoder& decoder, const Traits& traits, int field) {
  auto key = std::tuple(&traits, decoder.form, field);
  if (auto known = reuse_slots_.find(key); known != reuse_slots_.end()) return known->second;
  int usual = usual_field(decoder.word, field);
  int8_t found = usual == kFirstField ? 0 : usual == kSecondField ? 1 : usual == kThirdField ? 2 : -1;
  // A zero register may print no `.reuse`, so the trial has R0 in the field.
  Bits word = decoder.word & ~Bits::at(field, field ? 8 : 0) & ~Bits::at(kReuseBit, kReuseSlots + 1);
  word = word.with(Bits::at(kStallBit, kReusingWidth), Bits::at(kStallBit, kReusingWidth, kReusing));
  Decoder trial(engine_);
  for (int slot = 0; slot < kReuseSlots; ++slot) {
    Bits flagged = word | Bits::at(kReuseBit + slot, 1);
    if (trial.decode(flagged.bytes(), kWordBytes, 0) && is_reused(trial, field)) found = slot;
  }
  return reuse_slots_[key] = found;
}

uint16_t Catalog::number(const Port& port) {
  uint64_t key =
      uint64_t(port.operation) << 16 | port.field << 8 | port.file << 2 | port.writes << 1 | port.upper;
  auto [found, is_new] = port_numbers_.try_emplace(key, ports_.size());
  if (is_new) ports_.push_back(port);
  return found->second;
}

}  // namespace gpuasm::sass
