// Joins the engine's encoder to the source's expressions and sections.
#include "source/instructions.hpp"

#include <charconv>
#include <utility>

#include "engine/printer.hpp"

namespace gpuasm::source {
namespace {

int64_t address_in(const Section& section, size_t offset) {
  return wrapping_add(section.address.value_or(0), offset);
}

std::string_view code_of(const Encoded& encoded) {
  return {reinterpret_cast<const char*>(encoded.word.bytes()), static_cast<size_t>(encoded.size)};
}

// The length of the real at the start of `text`, or 0. Macros leave spaces behind a minus sign.
size_t read_real(std::string_view text, Value& value) {
  size_t sign = starts_with(text, "-");
  while (sign && sign < text.size() && is_space(text[sign])) ++sign;
  size_t length = read_number(text.substr(sign), value);
  if (!length || value.kind != Value::kReal) return 0;
  if (sign) value.real = -value.real;
  return sign + length;
}

// Whether `at` follows `v[`, `offset:` or the like.
bool must_be_number(std::string_view line, size_t at) {
  std::string_view before = trim(line.substr(0, at));
  return before.size() > 1 &&
         (before.back() == ':' || (before.back() == '[' && is_letter(before[before.size() - 2])));
}

bool follows(std::string_view line, size_t at, std::string_view mark) {
  std::string_view before = trim(line.substr(0, at));
  return !mark.empty() && before.size() >= mark.size() && before.substr(before.size() - mark.size()) == mark;
}

// Whether the line has a part such as `{desc=UR6}`. A set of numbers is none, and nor is `{xor=0x1}`.
bool names_hidden_field(std::string_view line) {
  for (size_t at = line.find('{'); at != line.npos; at = line.find('{', at + 1)) {
    Cursor cursor{line.substr(at + 1), {}};
    if (cursor.bare_name() != "xor" && cursor.accept('=')) return true;
  }
  return false;
}

// Whether the constants of an AMD instruction are floats. Its name ends in the type of its sources.
bool takes_floats(std::string_view name) {
  auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
  if (has("ldexp") || has("class") || has("preop") || has("atomic")) return false;
  for (size_t at = name.rfind('_'); at && at != name.npos; at = name.rfind('_', at - 1)) {
    std::string_view type = name.substr(at + 1, 3);
    if (type == "f16" || type == "f32" || type == "f64" || type == "bf1") return true;
    if (type.size() > 1 && type.find_first_of("biu") == 0 && is_digit(type[1])) return false;
  }
  return false;
}

std::string spelled_number(int64_t value) {
  constexpr int64_t kLargestDecimal = 1 << 20;
  if (value <= kLargestDecimal) return std::to_string(value);
  char digits[16];
  return "0x" + std::string(digits, std::to_chars(digits, std::end(digits), value, 16).ptr);
}

}  // namespace

// Answers the encoder as the first pass did, since symbols may have been assigned again since.
class Instructions::Replay : public Evaluator {
 public:
  Replay(std::string_view line, const Reading* readings, size_t count)
      : line_(line), readings_(readings), count_(count) {}

  size_t read(std::string_view text, const Syntax&, bool, Value& value) override {
    for (const Reading* reading = readings_; reading < readings_ + count_; ++reading) {
      if (line_.data() + reading->start == text.data()) return value = reading->value, reading->length;
    }
    return 0;
  }

 private:
  std::string_view line_;
  const Reading* readings_;
  size_t count_;
};

Instructions::Instructions(Input& input, Expressions& expressions, Fixups& fixups, ListedAddresses& addresses,
                           Output& output, Problems& problems)
    : input_(input),
      expressions_(expressions),
      symbols_(expressions.symbols),
      fixups_(fixups),
      addresses_(addresses),
      output_(output),
      problems_(problems) {}

void Instructions::set_engine(const Engine& engine) {
  if (target_) refresh_counters();
  auto is_same = [&](auto& known) {
    return known->engine.table == engine.table && known->engine.modes == engine.modes;
  };
  auto found = std::find_if(targets_.begin(), targets_.end(), is_same);
  Target* chosen =
      (found != targets_.end() ? *found : targets_.emplace_back(std::make_unique<Target>(engine))).get();
  engine_changes_ += chosen != target_;
  target_ = chosen;
  input_.set_sass(engine.syntax().terminator.find(';') != std::string_view::npos);
}

size_t Instructions::read(std::string_view text, const Syntax& syntax, bool inside_bars, Value& value) {
  Reading reading{uint32_t(text.data() - line_.data()), 0, value, kNone, false};
  reading.length = read_real(text, reading.value);
  if (!reading.length) {
    try {
      reading.length = read_expression({text, part(place_, reading.start, 0)}, syntax, inside_bars, reading);
    } catch (SourceError& error) {
      error_ = std::move(error);
      return 0;
    }
  }
  reading.place = part(place_, reading.start, reading.length);
  reading.value.tag = readings_.size();
  value = reading.value;
  if (reading.length) readings_.push_back(reading);
  return reading.length;
}

size_t Instructions::read_expression(Cursor cursor, const Syntax& syntax, bool inside_bars,
                                     Reading& reading) {
  bool is_number = must_be_number(line_, reading.start);
  bool is_label = follows(line_, reading.start, syntax.label_open);
  Term term;
  if (!expressions_.parse_operand(cursor,
                                  {syntax, inside_bars, input_.is_sass(), is_number, is_label, names_}, term))
    return 0;
  Value& value = reading.value;
  value = {Value::kInteger, true, term.number};
  reading.is_spoiled = term.sense == Term::kSpoiled && !is_number;
  if (!term.is_number()) {
    Relocatable now = symbols_.evaluate(term, cursor.place.part(0, cursor.at));
    // Where a section may be loaded anywhere, every use of its addresses is left to `resolve`, which lists
    // it.
    SymbolId spent = now.spent_plus != kNone ? now.spent_plus : now.spent_minus;
    int section = spent == kNone ? kNone : symbols_[spent].section;
    value.known = now.is_number() && now.specifier == kNone &&
                  (section == kNone || !output_.sections[section].is_apart);
    value.integer = value.known ? now.addend : 0;
    if (!value.known || now.uses_label) {
      value.kind = Value::kSymbolic;
      reading.node = term.node;
    }
  }
  return cursor.at;
}

void Instructions::begin(std::string_view line, Place place) {
  line_ = line, place_ = place;
  readings_.clear(), names_.clear(), error_.reset();
}

void Instructions::append(std::string_view code, bool has_prefix, bool is_annotated, Place place) {
  Section& section = output_.current(place);
  if (!section.has_bytes)
    throw SourceError{place, "this section has no contents, so it cannot hold instructions"};
  output_.append(code, place);
  section.instructions.add(section.size() - code.size(), place);
  section.prefixed.push_back(has_prefix);
  section.annotated.push_back(is_annotated);
  if (uncounted_.empty() || uncounted_.back() != output_.current_index)
    uncounted_.push_back(output_.current_index);
}

Instructions::Outcome Instructions::assemble(std::string_view line, Place place, LineCache::Hit hit,
                                             const ListedWord& listed) {
  if (!target_) problems_.refuse(place, "no target is set for this instruction; add a .target line");
  const Ordinal ordinal = output_.current(place).instructions.size();
  output_.append_insertion(ordinal, place);
  Outcome outcome = kEncoded;
  if (listed.size || listed.address) {
    outcome = assemble_listed(line, place, listed);
  } else {
    if (hit.code.empty()) hit = cache_.find(line, epoch());
    if (hit.code.empty()) {
      int64_t address;
      outcome = encode(line, place, address);
    } else {
      append(hit.code, hit.has_prefix, input_.is_sass() && names_hidden_field(line), place);
    }
  }
  if (outcome != kFailed) output_.append_trailer(ordinal, place);
  return outcome;
}

Instructions::Outcome Instructions::assemble_listed(std::string_view line, Place place,
                                                    const ListedWord& listed) {
  Section& section = output_.current(place);
  const size_t offset = section.size();
  if (listed.size && prints_as(target_->printer, listed, line)) {
    append(listed.code(), true, true, place);
    addresses_.add_line(listed, offset);
    return kEncoded;
  }
  int64_t address;
  const Outcome outcome = encode(line, place, address);
  if (outcome == kFailed) return kFailed;
  addresses_.add_line(listed, offset);
  if (outcome == kEncoded) addresses_.add_branch(target_->printer, listed, encoded_, address, place);

  bool gives_own_bits = encoded_.has_prefix || section.annotated.back() || line.find("{xor") != line.npos;
  if (gives_own_bits) return outcome;
  if (outcome == kSymbolic) {
    waiting_.back().listed = kept_words_.size();
    kept_words_.push_back(listed);
  } else if (adopt_listed(target_->printer, listed, encoded_)) {
    code_of(encoded_).copy(&section.bytes[offset], encoded_.size);
    section.prefixed.back() = section.annotated.back() = true;
  }
  return outcome;
}

// Encodes and appends the line. `address` becomes that against which a number in it was read.
Instructions::Outcome Instructions::encode(std::string_view line, Place place, int64_t& address) {
  const Section& section = output_.current(place);
  const size_t offset = section.size(), mark = symbols_.mark();
  begin(line, place);
  address = address_in(section, offset);
  if (!target_->encoder.encode(line, address, *this, encoded_)) return kFailed;
  if (restart_.first == output_.current_index && encoded_.uses_address && encoded_.fixups.empty()) {
    address = address_in(section, offset - restart_.second);
    if (!target_->encoder.encode(line, address, *this, encoded_)) return kFailed;
  }
  append(code_of(encoded_), encoded_.has_prefix, input_.is_sass() && names_hidden_field(line), place);
  if (!encoded_.warning.empty())
    problems_.doubt(place, encoded_.warning + "; write that half in hexadecimal");
  if (problems_.manner != Manner::kLlvmMc) require_true_floats();
  if (!encoded_.fixups.empty()) {
    wait(offset);
    return kSymbolic;
  }
  symbols_.drop_trees(mark);
  if (is_repeatable()) cache_.store(line, epoch(), encoded_);
  return kEncoded;
}

const Instructions::Reading* Instructions::spoiled_reading() const {
  auto found = std::find_if(readings_.begin(), readings_.end(), [](auto& each) { return each.is_spoiled; });
  return found == readings_.end() ? nullptr : &*found;
}

// `1/2` is 0, which no one who writes it as a float operand means.
void Instructions::require_true_floats() {
  const Reading* spoiled = spoiled_reading();
  if (!spoiled) return;
  Printer& printer = target_->printer;
  printer.decode<Printer::kSpans>(encoded_.word.bytes(), encoded_.size, 0);
  auto is_float = [](const Span& span) { return span.node->kind == Kind::kFloat; };
  bool has_float = input_.is_sass() ? std::any_of(printer.spans.begin(), printer.spans.end(), is_float)
                                    : takes_floats(encoded_.form->name);
  if (!has_float) return;
  const std::string text(line_.substr(spoiled->start, spoiled->length));
  problems_.error(spoiled->place, "this operand is a float, but arithmetic is on integers, so " + text +
                                      " is " + spelled_number(spoiled->value.integer) +
                                      "; write a real such as 0.5, or (" + text + ")|0 for that integer");
}

// Whether the line's text alone decides its bits, for as long as its keywords are no symbols.
bool Instructions::is_repeatable() {
  if (encoded_.uses_address || !encoded_.warning.empty() || spoiled_reading()) return false;
  return std::all_of(names_.begin(), names_.end(), [&](SymbolId id) { return symbols_.take_as_keyword(id); });
}

LineCache::Hit Instructions::encode_alone(std::string_view line) {
  if (LineCache::Hit hit = cache_.find(line, epoch()); !hit.code.empty()) return hit;
  size_t mark = symbols_.mark();
  begin(line, {});
  bool is_alone = target_->encoder.encode(line, 0, *this, encoded_) && !error_ && encoded_.fixups.empty() &&
                  is_repeatable();
  symbols_.drop_trees(mark);
  if (!is_alone) return {};
  cache_.store(line, epoch(), encoded_);
  return {code_of(encoded_), encoded_.has_prefix};
}

void Instructions::wait(size_t offset) {
  input_.charge_statements(kSlowStatementCost, place_);
  for (const Fixup& fixup : encoded_.fixups) {
    const Reading& reading = readings_.at(fixup.tag);
    symbols_.list_used({reading.node}, reading.place);
  }
  waiting_.push_back({input_.keep(line_), place_, target_, output_.current_index, uint32_t(offset),
                      uint32_t(encoded_.size), uint32_t(kept_readings_.size()), uint32_t(readings_.size()),
                      uint32_t(kept_fixups_.size()), uint32_t(encoded_.fixups.size()),
                      uint32_t(output_.current(place_).instructions.size() - 1)});
  kept_readings_.insert(kept_readings_.end(), readings_.begin(), readings_.end());
  kept_fixups_.insert(kept_fixups_.end(), encoded_.fixups.begin(), encoded_.fixups.end());
}

bool Instructions::recognises(std::string_view line) const {
  std::string mnemonic;
  for (size_t at = 0; at < line.size() && is_word(line[at]); ++at) mnemonic += lower(line[at]);
  if (mnemonic.empty()) return starts_with(line, "[") || starts_with(line, "@");
  return target_ && target_->engine.table->by_spelling.count(mnemonic);
}

void Instructions::report(std::string_view line, Place place) {
  const Section& section = output_.current(place);
  begin(line, place);
  Failure failure = target_->encoder.diagnose(line, address_in(section, section.size()), *this);
  if (error_) throw *error_;
  for (const Reading& reading : readings_) {
    bool is_whole = reading.start == failure.start && reading.start + reading.length >= failure.end;
    if (reading.node != kNone && is_whole && failure.kind == Failure::kValue) {
      SymbolId id = symbols_.evaluate({reading.node}, place).plus;
      if (id != kNone && symbols_[id].kind == Symbol::kUndefined) {
        failure.message += "; " + std::string(symbols_[id].name) + " is not defined before this line";
      }
    }
    // A register's index cannot wait for its symbols, and saying so is more help than a syntax error.
    bool is_culprit = reading.start + reading.length >= failure.start && reading.start <= failure.end;
    if (reading.node == kNone || !is_culprit || line[reading.start - 1] == ':' || input_.is_sass()) continue;
    if (must_be_number(line, reading.start)) symbols_.number({reading.node}, reading.place);
  }
  fail(std::move(failure), line, place, evaluated_line());
}

// The line that was read last, with its value in place of each expression that is more than a number.
std::string Instructions::evaluated_line() const {
  std::vector<Reading> readings = readings_;
  std::sort(readings.begin(), readings.end(), [](auto& a, auto& b) { return a.start < b.start; });
  std::string text;
  size_t copied = 0;
  for (const auto& [start, length, value, node, is_spoiled, place] : readings) {
    std::string_view written = line_.substr(start, length), rest = line_.substr(start + length);
    // The parser also tries a register's file and a keyword as symbols.
    bool is_keyword = starts_with(rest, "[") || starts_with(rest, "(") ||
                      (starts_with(rest, ":") && !follows(line_, start, "["));
    Value plain;
    if (start < copied || value.kind != Value::kInteger || is_keyword ||
        read_number(written, plain) == length)
      continue;
    text.append(line_, copied, start - copied).append(spelled_number(value.integer));
    copied = start + length;
  }
  return text.append(line_, copied);
}

void Instructions::fail(Failure failure, std::string_view line, Place place, std::string evaluated) {
  const Place at = part(place, failure.start, failure.end - failure.start);
  const Place declared = respelling_ ? respelling_->declaration_in(failure.start, failure.end) : Place{};
  problems_.add({at, std::string(line), true, std::move(failure), std::move(evaluated), declared});
}

Place Instructions::part(Place line, size_t start, size_t length) const {
  if (respelling_) return respelling_->place_of(line, start, length);
  // A line that waited may have been respelled, and then be longer than what was written.
  const bool is_past_end = line.length() && line.length() < Place::kMaxLength && start > line.length();
  return is_past_end ? line : line.part(start, length);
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
    reading.value.known = number.has_value(), reading.value.integer = number.value_or(0);
  }
  Section& section = output_.sections[waiting.section];
  int64_t address = address_in(section, waiting.offset);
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

void Instructions::count_registers(std::string file, SymbolId symbol) {
  counters_.push_back({std::move(file), symbol});
  symbols_[symbol].is_counter = true;
}

// Few sources read the counters, so the instructions are decoded only when one does.
void Instructions::refresh_counters() {
  if (counters_.empty() || uncounted_.empty()) return;
  Printer& printer = target_->printer;
  counted_.resize(output_.sections.size());
  for (int index : std::exchange(uncounted_, {})) {
    const Section& section = output_.sections[index];
    const std::vector<uint32_t>& offsets = section.instructions.offsets;
    for (size_t& next = counted_[index]; next < offsets.size(); ++next) {
      auto* code = reinterpret_cast<const uint8_t*>(section.bytes.data()) + offsets[next];
      if (!printer.decode<Printer::kSpans>(code, section.size() - offsets[next], 0)) continue;
      for (const Span& span : printer.spans) {
        if (span.node->kind != Kind::kRegister) continue;
        const Register& reg = span.node->as<Register>();
        for (const Counter& counter : counters_) {
          int64_t& count = symbols_[counter.symbol].value.number;
          if (reg.file.printed == counter.file) count = std::max(count, span.value + reg.count);
        }
      }
    }
  }
}

}  // namespace gpuasm::source
