// Keeps the instructions that name a symbol of unknown value, and encodes them again at the end.
#include "source/instruction_line.hpp"
#include "source/instructions.hpp"

namespace gpuasm::source {

// Answers the encoder as the first pass did, since symbols may have been assigned again since.
class Instructions::Replay : public Evaluator {
 public:
  Replay(std::string_view line, const Reading* readings, size_t count)
      : line_(line), readings_(readings), count_(count) {}

  size_t read(std::string_view text, const Syntax&, bool, Value& value) override {
    for (const Reading* reading = readings_; reading < readings_ + count_; ++reading) {
      if (line_.data() + reading->start != text.data()) continue;
      value = reading->value;
      return reading->length;
    }
    return 0;
  }

 private:
  std::string_view line_;
  const Reading* readings_;
  size_t count_;
};

namespace {

// The local label that ends a line such as `s_branch .L7_40`, inside the syntax's brackets; or nothing.
std::string_view last_label(std::string_view line, const Syntax& syntax) {
  const size_t word = line.rfind(' ') + 1;
  if (!starts_with(line.substr(word), syntax.label_open)) return {};
  const size_t start = word + syntax.label_open.size();
  if (!starts_with(line.substr(start), ".L")) return {};
  const size_t end = name_end(line, start);
  return line.substr(end) == syntax.label_close ? line.substr(start, end - start) : std::string_view();
}

}  // namespace

// For the line that has just been encoded.
void Instructions::remember_branch() {
  constexpr size_t kMostKept = 1024;
  const bool is_open = readings_.size() == 1 && !readings_[0].value.known && encoded_.fixups.size() == 1 &&
                       encoded_.fixups[0].is_target && encoded_.warning.empty();
  if (!is_open || target_->open_branches.size() == kMostKept) return;
  if (last_label(line_, engine().syntax()).data() == line_.data() + readings_[0].start)
    target_->open_branches.emplace(line_.substr(0, readings_[0].start), encoded_);
}

// Spares the encoder a branch that differs from an earlier one only in its label. `finish` encodes it.
bool Instructions::append_known_branch(std::string_view line, Place place) {
  if (target_->open_branches.empty()) return false;
  const std::string_view name = last_label(line, engine().syntax());
  if (name.empty()) return false;
  const size_t start = name.data() - line.data();
  auto known = target_->open_branches.find(line.substr(0, start));
  if (known == target_->open_branches.end()) return false;
  const Place label = part(place, start, name.size());
  const SymbolId id = symbols_.find(name, label);
  if (symbols_[id].kind == Symbol::kVariable) return false;

  begin(line, place);
  const NodeId node = symbols_.reference(id, label).node;
  readings_.push_back(
      {uint32_t(start), uint32_t(name.size()), {Value::kSymbolic, false, 0}, node, false, label});
  encoded_ = known->second;
  const size_t offset = output_.current(place).size();
  append(code_of(encoded_), encoded_.has_prefix, is_annotated(line), place);
  wait(offset);
  return true;
}

void Instructions::wait(size_t offset) {
  input_.charge_statements(kSlowStatementCost, place_);
  for (const Fixup& fixup : encoded_.fixups) {
    const Reading& reading = readings_.at(fixup.tag);
    symbols_.list_used({reading.node}, reading.place);
  }
  waiting_.push_back({input_.lasting(line_), place_, target_, output_.current_index, uint32_t(offset),
                      uint32_t(encoded_.size), uint32_t(kept_readings_.size()), uint32_t(readings_.size()),
                      uint32_t(kept_fixups_.size()), uint32_t(encoded_.fixups.size()),
                      uint32_t(output_.current(place_).instructions.size() - 1)});
  kept_readings_.insert(kept_readings_.end(), readings_.begin(), readings_.end());
  kept_fixups_.insert(kept_fixups_.end(), encoded_.fixups.begin(), encoded_.fixups.end());
}

std::vector<BranchEnds> Instructions::waiting_branches() {
  std::vector<BranchEnds> branches;
  for (const Waiting& waiting : waiting_) {
    for (size_t i = 0; i < waiting.fixup_count; ++i) {
      const Fixup& fixup = kept_fixups_[waiting.first_fixup + i];
      if (!fixup.is_target) continue;
      try {
        NodeId node = kept_readings_[waiting.first_reading + fixup.tag].node;
        Relocatable value = symbols_.evaluate({node}, waiting.place);
        if (value.plus == kNone || value.minus != kNone) continue;
        const Symbol& label = symbols_[value.plus];
        branches.push_back(
            {waiting.section, waiting.offset, label.section, wrapping_add(value.addend, label.offset)});
      } catch (const SourceError&) {  // `resolve` reports it
      }
    }
  }
  return branches;
}

void Instructions::resolve() {
  for (const Waiting& waiting : waiting_) {
    if (problems_.stopped()) break;
    try {
      finish(waiting);
    } catch (const SourceError& error) {
      problems_.error(error.place, error.message);
    }
  }
  waiting_.clear();
}

// All that decides the bits of a branch whose only expression is its target: its other text, and the
// distance. Empty for any other line.
std::string_view Instructions::branch_key(const Waiting& waiting, int64_t address) {
  const Reading& target = kept_readings_[waiting.first_reading];
  const bool is_plain = waiting.reading_count == 1 && waiting.fixup_count == 1 && waiting.listed == kNone;
  if (!is_plain || !kept_fixups_[waiting.first_fixup].is_target || !target.value.known) return {};
  const uint64_t distance = uint64_t(target.value.integer) - address;
  branch_key_.assign(reinterpret_cast<const char*>(&distance), sizeof distance);
  branch_key_.append(waiting.line.substr(0, target.start)).push_back('\n');
  return branch_key_.append(waiting.line.substr(target.start + target.length));
}

void Instructions::finish(const Waiting& waiting) {
  Reading* readings = &kept_readings_[waiting.first_reading];
  for (size_t i = 0; i < waiting.fixup_count; ++i) {
    const Fixup& fixup = kept_fixups_[waiting.first_fixup + i];
    Reading& reading = readings[fixup.tag];
    Unresolved field{waiting.section,
                     waiting.offset,
                     fixup.start,
                     fixup.width,
                     fixup.is_target ? Unresolved::kTarget : Unresolved::kOperand,
                     reading.place};
    std::optional<int64_t> number = fixups_.settle({reading.node}, field);
    reading.value.known = number.has_value();
    reading.value.integer = number.value_or(0);
  }
  Section& section = output_.sections[waiting.section];
  int64_t address = address_in(section, waiting.offset);
  const LineCache::Key key = branch_key(waiting, address);
  LineCache& branches = waiting.target->branches;
  if (std::string_view code = branches.find(key, 0).code; code.size() == waiting.size) {
    code.copy(&section.bytes[waiting.offset], waiting.size);
    return;
  }
  Replay replay(waiting.line, readings, waiting.reading_count);
  Encoder& encoder = waiting.target->encoder;
  if (!encoder.encode(waiting.line, address, replay, encoded_)) {
    return fail(encoder.diagnose(waiting.line, address, replay), waiting.line, waiting.place,
                std::string(waiting.line));
  }
  if (static_cast<uint32_t>(encoded_.size) != waiting.size) {
    throw SourceError{waiting.place,
                      "this value needs a longer encoding; define its symbols before this line"};
  }
  if (waiting.listed != kNone && adopt_listed(waiting.target->printer, kept_words_[waiting.listed], encoded_))
    section.prefixed[waiting.ordinal] = section.annotated[waiting.ordinal] = true;
  code_of(encoded_).copy(&section.bytes[waiting.offset], waiting.size);
  const bool is_branch = encoded_.fixups.size() == 1 && encoded_.fixups[0].is_target;
  if (is_branch && !key.text.empty()) branches.store(key, 0, encoded_);
  if (!input_.is_sass()) check_relocated(waiting);
}

// A linker overwrites a literal. So no other operand may share it, and no modifier may be folded into it.
// Both show when the line is encoded with stand-ins for the values that are still unknown.
void Instructions::check_relocated(const Waiting& waiting) {
  constexpr int64_t kStandIn = -0x5a5a;  // fits every literal, and has the sign that `abs` would clear
  Reading* readings = &kept_readings_[waiting.first_reading];
  const Fixup* relocated = nullptr;
  auto text_of = [&](const Reading& reading) { return waiting.line.substr(reading.start, reading.length); };
  for (size_t i = 0; i < waiting.fixup_count; ++i) {
    const Fixup& fixup = kept_fixups_[waiting.first_fixup + i];
    Reading& reading = readings[fixup.tag];
    if (reading.value.known || fixup.width < 32) continue;
    if (!relocated) relocated = &fixup;
    reading.value.known = true;
    reading.value.integer = kStandIn + (text_of(reading) != text_of(readings[relocated->tag]));
  }
  if (!relocated) return;
  Place place = readings[relocated->tag].place;
  Replay replay(waiting.line, readings, waiting.reading_count);
  if (!waiting.target->encoder.encode(waiting.line, 0, replay, encoded_))
    throw SourceError{place, "an instruction holds only one literal, and this address cannot share it"};
  uint64_t changed = encoded_.word.get(relocated->start, relocated->width) ^ kStandIn;
  if (changed & low_mask(relocated->width))
    throw SourceError{place, "a linker fills in this literal, so it cannot be negated, made absolute or cut"};
}

}  // namespace gpuasm::source
