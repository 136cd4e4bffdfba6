// Says why a line is no instruction, or does not mean what it seems to.
#include "engine/printer.hpp"
#include "source/instruction_line.hpp"
#include "source/instructions.hpp"

namespace gpuasm::source {
namespace {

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

}  // namespace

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

}  // namespace gpuasm::source
