#include "engine/records.hpp"

#include "amd/operands.hpp"

namespace gpuasm {
namespace {

// Records point into the list of parts, so it never grows past this.
constexpr size_t kMaxParts = 96;
constexpr std::string_view kDualMark = " :: ";

bool is_operand(const Span& span) { return span.node->kind == Kind::kOperand; }

// The fixed words that a span printed, if it is of a kind that prints any.
std::string_view words_of(const Span& span) {
  if (span.node->kind == Kind::kText) return span.node->as<Text>().text.printed;
  return span.node->kind == Kind::kNames ? span.node->as<Names>().find(span.value)->text.printed : "";
}

// A table has no name for a zero register that its form never prints.
void name_zero_register(Record& record, Part& part) {
  bool is_uniform = has_prefix(part.file, "U");
  if (has_suffix(part.file, "P") && part.number == 7) {
    part.name = is_uniform ? "UPT" : "PT";
    record.text = !record.modifiers.has("not") ? part.name : is_uniform ? "!UPT" : "!PT";
  } else if (has_suffix(part.file, "R") && (part.number == 255 || (is_uniform && part.number == 63))) {
    record.text = part.name = is_uniform ? "URZ" : "RZ";
  } else {
    return;
  }
  part.text = part.name;
  part.number = -1;
  part.count = 1;
  part.access = "";
}

}  // namespace

Bracket Record::bracket(int number) const {
  Bracket found;
  for (const Part& part : parts) {
    if (part.bracket != number) continue;
    if (part.is_register) {
      found.registers.add(&part);
    } else {
      found.sum += uint64_t(part.integer);
    }
  }
  return found;
}

Decoder::Decoder(const Engine& engine) : engine_(engine), printer_(engine), spare_(engine) {
  parts_.reserve(kMaxParts);
}

const Form* Decoder::decode(const uint8_t* code, size_t available, int64_t address) {
  records.clear();
  modifiers.clear();
  effects.clear();
  parts_.clear();
  text = mnemonic = second_mnemonic = {};
  has_settings_ = false;
  own_spans_ = 0;
  form = printer_.decode<Printer::kEverything>(code, available, address);
  if (!form) return nullptr;
  word = printer_.word;
  size = printer_.size;
  text = printer_.line.trimmed();
  mnemonic = text.substr(0, 0);
  own_spans_ = printer_.spans.size();
  read_effects();

  if (engine_.syntax().is_amd) {
    for (size_t index = 0; index < own_spans_; index = end_of(index)) read_labelled(index);
    amd::type_numbers(*this, parts_);
    return form;
  }
  const Columns& columns = engine_.table->columns.of(*form);
  for (size_t i = 0; i < columns.size(); ++i) {
    size_t first = printer_.columns[i], end = printer_.columns[i + 1];
    columns[i].operand ? read_column(columns[i], first, end) : read_head(first, end);
  }
  join_halves();
  return form;
}

const Record* Decoder::find(std::string_view slot) const {
  for (const Record& record : records) {
    if (record.slot == slot) return &record;
  }
  return nullptr;
}

const Record* Decoder::printed_guard() const {
  const Record* guard = find("guard");
  return guard && guard->presence == Record::kPrinted ? guard : nullptr;
}

bool Decoder::has_modifier(std::string_view modifier) const {
  return std::find(modifiers.begin(), modifiers.end(), modifier) != modifiers.end();
}

// Without the spaces and commas at its ends.
std::string_view Decoder::text_of(size_t start, size_t end) const {
  std::string_view part = printer_.line.between(start, std::max(start, std::min(end, printer_.line.size())));
  while (!part.empty() && (part.front() == ' ' || part.front() == ',')) part.remove_prefix(1);
  while (!part.empty() && (part.back() == ' ' || part.back() == ',')) part.remove_suffix(1);
  return part;
}

// The index after a span and all that it encloses.
size_t Decoder::end_of(size_t index) const {
  const std::vector<Span>& spans = printer_.spans;
  size_t end = index + 1;
  while (end < spans.size() && spans[end].depth > spans[index].depth) ++end;
  return end;
}

Part& Decoder::add_part(std::string_view part_text) {
  Record& record = records.back();
  if (parts_.size() < kMaxParts) parts_.emplace_back();
  Part& part = parts_.back();
  if (!record.parts.count) record.parts.data = &part;
  record.parts.count = &part - record.parts.data + 1;
  part.text = part_text;
  part.bracket = open_bracket_;
  return part;
}

void Decoder::read_effects() {
  if (spare_.walk<Printer::kSpans>(*form, form->effects, word, 0) != Printer::kPrinted) return;
  for (const Span& span : spare_.spans) {
    if (span.node->kind != Kind::kAccess) continue;
    auto& access = span.node->as<Access>();
    if (span.value < 0 || span.value >= access.limit || !access.count) continue;
    int count = std::min<int>(access.count, access.limit - span.value);
    effects.push_back({access.file, access.access, int(span.value), count, &access.field});
  }
}

// A SASS column that is the mnemonic, or some of its modifiers.
void Decoder::read_head(size_t first, size_t end) {
  for (size_t index = first; index < end; ++index) {
    const Span& span = printer_.spans[index];
    if (span.node->kind == Kind::kMnemonic) mnemonic = text_of(span.start, span.end);
    if (!has_prefix(words_of(span), ".")) continue;
    for (std::string_view rest = text_of(span.start, span.end); !rest.empty();) {
      modifiers.push_back(rest.substr(1, rest.find('.', 1) - 1));
      rest.remove_prefix(modifiers.back().size() + 1);
    }
  }
}

void Decoder::read_column(const Column& column, size_t first, size_t end) {
  const std::vector<Span>& spans = printer_.spans;
  size_t first_record = records.size();
  size_t index = std::find_if(spans.begin() + first, spans.begin() + end, is_operand) - spans.begin();
  if (index < end) {
    read_operand(index, Record::kPrinted);
    if (column.has_offset && records.size() == first_record + 1) add_omitted_zero();
  } else if (column.slot == "desc" && column.operand->role == "descriptor") {
    read_omitted(column);
  } else if (const Arm* arm = first < end ? spans[first].arm : nullptr) {
    // Its own value left it out. Otherwise a modifier has turned it off, and its bits mean nothing.
    Bits tested = arm->tests.any() ? arm->tests : arm->earlier;
    if ((tested & column.bits).any()) read_omitted(column);
  }
  if (records.size() > first_record) name_sass(column, first_record);
}

// Only exact source prints a descriptor, and its column knows whether this word has one.
void Decoder::read_omitted(const Column& column) {
  std::vector<Span>& spans = printer_.spans;
  size_t first = spans.size(), first_record = records.size();
  bool is_descriptor = column.operand->role == "descriptor";
  auto result = is_descriptor ? printer_.extend(column.node, kExact) : printer_.extend(column.operand);
  size_t index = std::find_if(spans.begin() + first, spans.end(), is_operand) - spans.begin();
  if (result == Printer::kPrinted && index < spans.size()) read_operand(index, Record::kOmitted);
  spans.resize(first);
  if (records.size() == first_record) return;
  Record& record = records.back();
  if (record.kind == Record::kRegister) {
    if (!is_descriptor) name_zero_register(record, parts_.back());
  } else if (record.kind != Record::kImmediate) {
    records.resize(first_record);
  }
}

void Decoder::add_omitted_zero() {
  Record& record = records.emplace_back();
  record.kind = Record::kImmediate;
  record.presence = Record::kOmitted;
  record.text = "0x0";
  add_part(record.text).type = {NumberType::kSigned, 64};
}

void Decoder::name_sass(const Column& column, size_t first_record) {
  Record& record = records[first_record];
  bool is_predicate = record.kind == Record::kRegister && has_suffix(record.part().file, "P");
  record.slot = is_predicate && !column.predicate_slot.empty() ? column.predicate_slot : column.slot;
  if (column.slot == "guard") {
    record.role = "guard";
    // A guard that prints counts as read even if it is PT.
    if (is_predicate && record.presence == Record::kPrinted) parts_.back().access = "r";
  }
  if (packs_floats(form->name) && has_prefix(record.slot, "src")) {
    bool is_first = record.kind == Record::kRegister && column.bits.get(kFirstSourceBit, 1);
    record.slot = "";
    record.slot = kSourceSlots[is_first ? 0 : find("src1") ? 2 : 1];
  }
  for (size_t i = first_record + 1; i < records.size(); ++i)
    records[i].slot = records[i].kind == Record::kTarget ? "target" : "offset";
}

// The high half of a pair of immediates is followed by the low one. Adds the source that they make.
void Decoder::join_halves() {
  for (size_t i = 0; i + 1 < records.size(); ++i) {
    if (records[i].kind != Record::kImmediate || records[i + 1].kind != Record::kImmediate) continue;
    size_t source = std::find(std::begin(kHighSlots), std::end(kHighSlots), records[i].slot) - kHighSlots;
    if (source == std::size(kHighSlots)) continue;
    const Part &high = records[i].part(), &low = records[i + 1].part();
    std::string_view first = records[i].text, last = records[i + 1].text;
    records[i + 1].slot = kLowSlots[source];
    Record& pair = records.emplace_back();
    pair.kind = Record::kImmediate;
    pair.presence = Record::kOmitted;
    pair.slot = kSourceSlots[source];
    pair.text = text_of(place(first), place(last) + last.size());
    Part& part = add_part(pair.text);
    part.integer = part.bits = high.bits << low.type.width | low.bits;
    part.type = low.type;
    part.type.is_pair = true;
    return;
  }
}

// A span of an AMD instruction that is inside no operand. The table names and types these operands itself.
void Decoder::read_labelled(size_t index) {
  const Span span = printer_.spans[index];
  if (span.node->kind == Kind::kMnemonic) mnemonic = text_of(span.start, span.end);
  if (has_prefix(words_of(span), kDualMark))
    second_mnemonic = text_of(span.end - words_of(span).size() + kDualMark.size(), span.end);
  if (!is_operand(span)) return;

  auto& operand = span.node->as<Operand>();
  std::string_view printed = text_of(span.start, span.end);
  size_t first_record = records.size();
  if (operand.type == "modifier") {
    if (!printed.empty()) modifiers.push_back(printed);
  } else if (!printed.empty()) {
    read_operand(index, Record::kPrinted);
  } else if (operand.type == "implicit") {
    Record& record = records.emplace_back();
    record.kind = Record::kRegister;
    record.presence = Record::kImplicit;
    record.text = amd::implicit_name(operand.role, operand.count);
    Part& part = add_part(record.text);
    part.is_register = true;
    part.file = "special";
    part.name = record.text;
    part.access = operand.access;
    part.count = operand.count;
  } else if (operand.type == "immediate") {
    add_omitted_zero();
  }
  if (records.size() == first_record) return;
  Record& record = records.back();
  // A prefetch has two operands that its table calls `offset`. The second stands for a register.
  bool is_second_offset = operand.role == "offset" && find("offset");
  record.role = operand.role;
  record.slot = is_second_offset ? "soffset" : amd::slot_of(form->name, operand.role);
  record.width = operand.count;
}

}  // namespace gpuasm
