// Joins the engine's encoder to the source's expressions and sections. Lines that wait for a symbol are
// finished in instructions_waiting.cpp, and faulty ones are explained in instructions_errors.cpp.
#include "source/instructions.hpp"

#include <utility>

#include "engine/printer.hpp"
#include "source/instruction_line.hpp"

namespace gpuasm::source {
namespace {

constexpr size_t kManyLines = 1 << 14;

// The length of the real at the start of `text`, or 0. Macros leave spaces behind a minus sign.
size_t read_real(std::string_view text, Value& value) {
  size_t sign = starts_with(text, "-");
  while (sign && sign < text.size() && is_space(text[sign])) ++sign;
  size_t length = read_number(text.substr(sign), value);
  if (!length || value.kind != Value::kReal) return 0;
  if (sign) value.real = -value.real;
  return sign + length;
}

}  // namespace

bool Instructions::is_annotated(std::string_view line) const {
  if (!input_.is_sass()) return false;
  for (size_t at = line.find('{'); at != line.npos; at = line.find('{', at + 1)) {
    Cursor cursor{line.substr(at + 1), {}};
    if (cursor.bare_name() != "xor" && cursor.accept('=')) return true;
  }
  return false;
}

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
  if (found == targets_.end()) found = targets_.insert(found, std::make_unique<Target>(engine));
  Target* chosen = found->get();
  if (chosen != target_) ++engine_changes_;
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
  bool is_label = follows(line_, reading.start, syntax.label_open) ||
                  (ends_in_label_ && is_last_word(line_, reading.start));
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
  line_ = line;
  place_ = place;
  readings_.clear();
  names_.clear();
  error_.reset();
  ends_in_label_ = false;
}

// Spares a source's first long section the copies of growing. Pages are touched only as they fill.
void Instructions::reserve_lines(Section& section) {
  constexpr size_t kTypicalLine = 32, kTypicalCode = 6, kLinesPerBranch = 12, kMostLines = 1 << 21;
  if (std::exchange(has_reserved_, true)) return;
  const size_t lines = kManyLines + std::min(input_.unread().size() / kTypicalLine, kMostLines);
  section.bytes.reserve(kTypicalCode * lines);
  section.instructions.offsets.reserve(lines);
  section.instructions.places.reserve(lines);
  section.prefixed.reserve(lines);
  section.annotated.reserve(lines);
  kept_readings_.reserve(lines / kLinesPerBranch);
  kept_fixups_.reserve(lines / kLinesPerBranch);
  symbols_.reserve(lines / kLinesPerBranch);
}

void Instructions::append(std::string_view code, bool has_prefix, bool is_annotated, Place place) {
  Section& section = output_.current(place);
  if (!section.has_bytes)
    throw SourceError{place, "this section has no contents, so it cannot hold instructions"};
  if (section.instructions.size() == kManyLines) reserve_lines(section);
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
    if (!hit.code.empty()) {
      append(hit.code, hit.has_prefix, is_annotated(line), place);
    } else if (append_known_branch(line, place)) {
      outcome = kSymbolic;
    } else {
      int64_t address;
      outcome = encode(line, place, address);
    }
  }
  if (outcome != kFailed) output_.append_trailer(ordinal, place);
  return outcome;
}

void Instructions::append_repeated_lines() {
  if (cache_.empty()) return;
  for (const uint32_t now = epoch();;) {
    const LineCache::Key& line = preview_.first_line(input_.unread(), cache_, now);
    const LineCache::Hit hit = cache_.find(line, now);
    if (hit.code.empty()) return;
    append(hit.code, hit.has_prefix, false, input_.skip_line(line.text));
  }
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
  if (!target_->encoder.encode(line, address, *this, encoded_) && !encode_as_branch(line, place, address))
    return kFailed;
  if (restart_.first == output_.current_index && encoded_.uses_address && encoded_.fixups.empty()) {
    address = address_in(section, offset - restart_.second);
    if (!target_->encoder.encode(line, address, *this, encoded_)) return kFailed;
  }
  append(code_of(encoded_), encoded_.has_prefix, is_annotated(line), place);
  if (encoded_.is_rounded) {
    problems_.doubt(place, encoded_.warning + "; write that half in hexadecimal");
  } else if (!encoded_.warning.empty()) {
    problems_.warning(place, encoded_.warning);
  }
  if (problems_.manner != Manner::kLlvmMc) require_true_floats();
  if (!encoded_.fixups.empty()) {
    remember_branch();
    wait(offset);
    return kSymbolic;
  }
  symbols_.drop_trees(mark);
  if (is_repeatable()) cache_.store(line, epoch(), encoded_);
  return kEncoded;
}

// A label may be named `b1` or `v1`. It counts as the target of a line that makes no sense with a register.
bool Instructions::encode_as_branch(std::string_view line, Place place, int64_t address) {
  begin(line, place);
  ends_in_label_ = true;
  return target_->encoder.encode(line, address, *this, encoded_) && encoded_.uses_address;
}

const Instructions::Reading* Instructions::spoiled_reading() const {
  auto found = std::find_if(readings_.begin(), readings_.end(), [](auto& each) { return each.is_spoiled; });
  return found == readings_.end() ? nullptr : &*found;
}

// Whether the line's text alone decides its bits, for as long as its keywords are no symbols.
bool Instructions::is_repeatable() {
  if (encoded_.uses_address || !encoded_.warning.empty() || spoiled_reading()) return false;
  return std::all_of(names_.begin(), names_.end(), [&](SymbolId id) { return symbols_.take_as_keyword(id); });
}

LineCache::Hit Instructions::encode_alone(const LineCache::Key& line) {
  if (LineCache::Hit hit = cache_.find(line, epoch()); !hit.code.empty()) return hit;
  size_t mark = symbols_.mark();
  begin(line.text, {});
  bool is_alone = target_->encoder.encode(line.text, 0, *this, encoded_) && !error_ &&
                  encoded_.fixups.empty() && is_repeatable();
  symbols_.drop_trees(mark);
  if (!is_alone) return {};
  cache_.store(line, epoch(), encoded_);
  return {code_of(encoded_), encoded_.has_prefix};
}

Place Instructions::part(Place line, size_t start, size_t length) const {
  if (respelling_) return respelling_->place_of(line, start, length);
  // A line that waited may have been respelled, and then be longer than what was written.
  const bool is_past_end = line.length() && line.length() < Place::kMaxLength && start > line.length();
  return is_past_end ? line : line.part(start, length);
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
