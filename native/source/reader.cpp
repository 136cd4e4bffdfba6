// The statement loop, and the table of built-in directives.
#include "source/reader.hpp"

#include <charconv>
#include <utility>

#include "source/pasted.hpp"

namespace gpuasm::source {

struct Directive {
  enum Kind {
    // These make output, and are listed.
    kIntegers,
    kReals,
    kStrings,
    kStringList,
    kLeb128,
    kSpace,
    kFill,
    kOrigin,
    kAlign,
    kAlignLog2,
    // These do not.
    kSet,
    kMacro,
    kPurge,
    kExit,
    kStray,
    kAlternate,
    kRepeat,
    kRepeatForEach,
    kMessage,
    kEnd,
  } kind;
  int argument = 0;  // a size, or a flag

  bool makes_output() const { return kind < kSet; }
};

namespace {

void read_data(Data& data, Directive directive, Cursor& cursor) {
  switch (directive.kind) {
    case Directive::kIntegers:
      return data.integers(cursor, directive.argument);
    case Directive::kReals:
      return data.reals(cursor, directive.argument);
    case Directive::kStrings:
      return data.strings(cursor, directive.argument);
    case Directive::kStringList:
      return data.string_list(cursor);
    case Directive::kLeb128:
      return data.leb128(cursor, directive.argument);
    case Directive::kSpace:
      return data.space(cursor);
    case Directive::kFill:
      return data.fill(cursor);
    case Directive::kOrigin:
      return data.origin(cursor);
    default:
      return data.align(cursor, directive.argument, directive.kind == Directive::kAlignLog2);
  }
}

const std::unordered_map<std::string_view, Directive>& directives() {
  using D = Directive;
  static const std::unordered_map<std::string_view, Directive> table = {
      {".byte", {D::kIntegers, 1}},
      {".short", {D::kIntegers, 2}},
      {".2byte", {D::kIntegers, 2}},
      {".value", {D::kIntegers, 2}},
      {".long", {D::kIntegers, 4}},
      {".int", {D::kIntegers, 4}},
      {".4byte", {D::kIntegers, 4}},
      {".word", {D::kIntegers, 4}},
      {".quad", {D::kIntegers, 8}},
      {".8byte", {D::kIntegers, 8}},
      {".dword", {D::kIntegers, 8}},
      {".float", {D::kReals, 4}},
      {".single", {D::kReals, 4}},
      {".double", {D::kReals, 8}},
      {".ascii", {D::kStrings, false}},
      {".asciz", {D::kStrings, true}},
      {".string", {D::kStrings, true}},
      {".strings", {D::kStringList}},
      {".uleb128", {D::kLeb128, false}},
      {".sleb128", {D::kLeb128, true}},
      {".zero", {D::kSpace}},
      {".space", {D::kSpace}},
      {".skip", {D::kSpace}},
      {".fill", {D::kFill}},
      {".org", {D::kOrigin}},
      {".align", {D::kAlign, 1}},
      {".balign", {D::kAlign, 1}},
      {".balignw", {D::kAlign, 2}},
      {".balignl", {D::kAlign, 4}},
      {".p2align", {D::kAlignLog2, 1}},
      {".p2alignw", {D::kAlignLog2, 2}},
      {".p2alignl", {D::kAlignLog2, 4}},
      {".set", {D::kSet, false}},
      {".equ", {D::kSet, false}},
      {".equiv", {D::kSet, true}},
      {".macro", {D::kMacro}},
      {".purgem", {D::kPurge}},
      {".exitm", {D::kExit}},
      {".endm", {D::kStray}},
      {".endmacro", {D::kStray}},
      {".endr", {D::kStray}},
      {".altmacro", {D::kAlternate, true}},
      {".noaltmacro", {D::kAlternate, false}},
      {".rept", {D::kRepeat}},
      {".rep", {D::kRepeat}},
      {".irp", {D::kRepeatForEach, false}},
      {".irpc", {D::kRepeatForEach, true}},
      {".error", {D::kMessage, true}},
      {".err", {D::kMessage, true}},
      {".warning", {D::kMessage, false}},
      {".end", {D::kEnd}},
  };
  return table;
}

// Whether the arguments are numerals, each alone or behind `key=`, and so mean the same at any time.
bool has_only_numerals(Cursor cursor) {
  do {
    Cursor key = cursor;
    if (!key.bare_name().empty() && key.accept('=')) cursor = key;
    if (!cursor.at_end() && !cursor.numeral()) return false;
  } while (cursor.accept(','));
  return cursor.at_end();
}

}  // namespace

std::vector<std::string_view> Reader::directive_names() const {
  std::vector<std::string_view> names = {".if", ".ifdef", ".ifndef", ".else", ".elseif", ".endif"};
  for (const auto& [name, directive] : directives()) {
    if (directive.kind != Directive::kStringList || has_string_lists) names.push_back(name);
  }
  return names;
}

Reader::Reader() {
  symbols.refresh_counters = [this] { instructions.refresh_counters(); };
}

// Appends the next lines, as long as the code of each is known and there is nothing else to do for it.
void Reader::append_known_lines() {
  const bool is_plain = input.depth() == 1 && !conditions_.is_skipping() && macros.empty() &&
                        names.declared.empty() && !listing && !output.has_insertions();
  if (is_plain && !input.is_sass()) instructions.append_repeated_lines();
  if (is_plain && ahead_) ahead_->append_plain_lines(input);
}

bool Reader::run(Cursor& directive, const std::function<void()>& on_long_run) {
  constexpr size_t kFewStatements = 16;
  for (size_t count = 0; !problems.stopped();) {
    try {
      while (!problems.stopped() && input.next(directive)) {
        if (read_statement(directive)) return true;
        if (++count == kFewStatements) on_long_run();
        append_known_lines();
      }
      conditions_.finish();
      break;
    } catch (const SourceError& error) {
      problems.add({error.place, error.message, true, {}, {}, error.declared});
    }
  }
  ahead_.reset();
  input.close_all();
  return false;
}

void Reader::resolve() {
  instructions.resolve();
  fixups.resolve_data();
  addresses.resolve();
}

void Reader::note(const char* kind, std::string_view text, size_t size) {
  if (!listing) return;
  size_t end = output.current_index < 0 ? 0 : output.sections[output.current_index].size();
  listing->push_back({kind, std::string(text), output.current_index, end - size, size});
}

std::string_view Reader::folded(std::string_view name) {
  if (std::none_of(name.begin(), name.end(), [](char c) { return c != lower(c); })) return name;
  folded_ = name;
  std::transform(folded_.begin(), folded_.end(), folded_.begin(), lower);
  return folded_;
}

bool Reader::read_conditional(std::string_view name, Cursor& cursor) {
  if (name.size() < 3 || name[0] != '.' || (lower(name[1]) != 'i' && lower(name[1]) != 'e')) return false;
  return conditions_.read(folded(name), cursor);
}

bool Reader::read_statement(Cursor& cursor) {
  if (listing) {
    input.charge_statements(kSlowStatementCost, cursor.whole());
    if (listing->size() >= kMaxListedStatements) {
      problems.refuse(cursor.whole(), "the listing passes the limit of " +
                                          std::to_string(kMaxListedStatements) + " statements");
    }
  }
  if (conditions_.is_skipping()) {
    read_conditional(cursor.bare_name(), cursor);
    return false;
  }
  std::string_view name;
  for (bool is_label = true; is_label;) {
    if (cursor.at_end() || cursor.peek() == '#') return false;
    cursor = {cursor.text.substr(cursor.at), cursor.place.part(cursor.at, 0)};
    bool is_quoted = cursor.ahead() == '"';
    name = is_quoted ? cursor.name(quoted_) : cursor.bare_name();
    if (name.empty()) {
      read_instruction(cursor);
      return false;
    }
    is_label = read_label(cursor, name, is_quoted);
  }

  if (cursor.peek() == '=' && cursor.ahead(1) != '=' && !is_digit(cursor.text[0])) {
    if (input.is_sass() && read_pasted(cursor.text, true).kind == Pasted::kHeading) return false;
    ++cursor.at;
    read_assignment(cursor, name, cursor.last());
    return false;
  }
  if (read_conditional(name, cursor)) return false;
  if (Macro* macro = macros.find(name)) {
    macros.invoke(*macro, cursor);
    return false;
  }
  if (cursor.text[0] != '.') {
    read_instruction(cursor);
    return false;
  }
  return read_directive(folded(name), cursor);
}

bool Reader::read_label(Cursor& cursor, std::string_view name, bool is_quoted) {
  if (cursor.peek() != ':' || cursor.ahead(1) == ':') return false;
  if (cursor.at > name.size() && read_pasted(cursor.text, input.is_sass()).kind == Pasted::kHeading)
    return false;
  if (starts_with(trim(cursor.text.substr(cursor.at + 1)), "file format elf")) return false;
  Place place = cursor.last();
  std::string_view text = cursor.text.substr(0, ++cursor.at);
  try {
    if (is_quoted || !is_digit(name[0])) {
      symbols.define_label(symbols.find(name, place), place);
    } else {
      // Anything else that starts with a digit is an address column.
      uint64_t number;
      auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
      if (error != std::errc() || end != name.data() + name.size()) return false;
      symbols.define_numbered(number, place);
    }
  } catch (const SourceError& error) {
    problems.error(error.place, error.message);
  }
  note("label", text);
  return true;
}

void Reader::read_assignment(Cursor& cursor, std::string_view name, Place place) {
  if (name == ".") {
    data.origin(cursor);
    cursor.finish();
  } else {
    Term value = expressions.parse(cursor);
    cursor.finish();
    symbols.assign(symbols.find(name, place), value, place);
  }
  note("directive", cursor.text);
}

void Reader::read_set(Cursor& cursor, bool must_be_new) {
  std::string_view name = cursor.name(quoted_);
  Place place = cursor.last();
  if (must_be_new && symbols.is_defined(name)) cursor.fail_last(std::string(name) + " is already defined");
  cursor.expect(",");
  read_assignment(cursor, name, place);
}

bool Reader::read_directive(std::string_view name, Cursor& cursor) {
  auto found = directives().find(name);
  const bool is_built_in =
      found != directives().end() && (found->second.kind != Directive::kStringList || has_string_lists);
  if (!is_built_in || (!reserved_.empty() && reserved_.count(name))) {
    if (cursor.text == "..." && !input.is_sass()) {
      addresses.restore_zeros(input, cursor.whole());
      return false;
    }
    if (starts_with(name, "..") && read_as_pasted(cursor.text, cursor.whole())) return false;
    input.charge_statements(kSlowStatementCost, cursor.last());
    note("directive", cursor.text);
    return read_reserved(name, cursor);
  }
  if (found->second.makes_output()) {
    read_data_line(found->second, cursor);
    return false;
  }
  const auto [kind, argument] = found->second;
  const Place place = cursor.last();
  switch (kind) {
    case Directive::kMacro:
      macros.define(cursor);
      break;
    case Directive::kPurge:
      macros.purge(cursor);
      break;
    case Directive::kAlternate:
      macros.alternate = argument;
      break;
    case Directive::kRepeat:
      macros.repeat(cursor);
      break;
    case Directive::kRepeatForEach:
      macros.repeat_for_each(cursor, argument);
      break;
    case Directive::kStray:
      cursor.fail_last(std::string(name) + " ends no block");
    case Directive::kSet:
      read_set(cursor, argument);
      break;
    case Directive::kExit:
      if (!input.leave_expansion()) cursor.fail_last(".exitm is outside any macro");
      conditions_.leave_expansion();
      break;
    case Directive::kMessage:
      problems.add({place,
                    cursor.at_end() ? "the source reached " + std::string(name) : cursor.string(),
                    argument != 0,
                    {}});
      break;
    case Directive::kEnd:
      input.close_all();
      conditions_.leave_expansion();
      break;
    default:
      break;
  }
  cursor.finish();
  return false;
}

bool Reader::read_reserved(std::string_view name, Cursor& cursor) {
  if (name == ".symbol") {
    auto table = symbol_tables.find(output.current_index);
    return table == symbol_tables.end() || !table->second.read_learned(cursor);
  }
  if (append_learned(cursor)) return false;
  if (output.current_index < 0 || !postponable_.count(name) || !has_only_numerals(cursor)) return true;
  postponed.push_back({{input.lasting(cursor.text), cursor.place}, output.current(cursor.place).size()});
  return false;
}

void Reader::learn(std::string_view statement, std::string_view bytes) {
  if (const uint32_t group = output.current({}).group) learned_[group].emplace(input.keep(statement), bytes);
}

bool Reader::append_learned(const Cursor& cursor) {
  if (learned_.empty()) return false;
  const auto lines = learned_.find(output.current(cursor.whole()).group);
  if (lines == learned_.end()) return false;
  const auto line = lines->second.find(cursor.text);
  if (line == lines->second.end()) return false;
  output.start_data(cursor.whole());
  output.append(line->second, cursor.whole());
  return true;
}

ListedWord Reader::listed_word() const {
  return problems.manner == Manner::kLlvmMc ? ListedWord{} : read_listed_word(input);
}

void Reader::read_data_line(const Directive& directive, Cursor& cursor) {
  output.start_data(cursor.whole());
  const size_t start = output.current_index < 0 ? 0 : output.current(cursor.whole()).size();
  read_data(data, directive, cursor);
  cursor.finish();
  // llvm-objdump lists a word that it cannot decode as data.
  if (!input.is_sass() && output.current_index >= 0) addresses.add_line(listed_word(), start);
  note("directive", cursor.text);
}

bool Reader::assemble(std::string_view text, Place place, std::optional<int64_t> column) {
  size_t start = listing && output.current_index >= 0 ? output.current(place).size() : 0;
  // Only on SASS can no symbol hide a register, and only there is encoding most of the work.
  if (!std::exchange(has_assembled_, true) && input.is_sass() && ReadAhead::pays_for(input.unread()))
    ahead_ = std::make_unique<ReadAhead>(input.unread(), instructions, symbols);
  LineCache::Hit hit = ahead_ ? ahead_->find(text) : LineCache::Hit{};
  ListedWord listed = listed_word();
  if (column) listed.address = column;
  Instructions::Outcome outcome = instructions.assemble(text, place, hit, listed);
  if (listing && outcome != Instructions::kFailed) {
    note(outcome == Instructions::kEncoded ? "instruction" : "symbolic", text,
         output.current(place).size() - start);
  }
  return outcome != Instructions::kFailed;
}

void Reader::read_instruction(const Cursor& cursor) {
  // Without declarations only `R[...]` needs another spelling, and that is rare enough to be tried last.
  const bool has_names = !names.declared.empty();
  if (has_names && read_with_names(cursor)) return;
  if (assemble(cursor.text, cursor.whole()) || read_as_pasted(cursor.text, cursor.whole())) return;
  if (!has_names && input.is_sass() && read_with_names(cursor)) return;
  instructions.report(cursor.text, cursor.whole());
}

bool Reader::read_with_names(const Cursor& cursor) {
  if (!names.find_in(cursor)) return false;
  for (int spelling = 0; spelling < names.spellings(); ++spelling) {
    const Respelling& respelling = names.spell(spelling);
    const Instructions::Respelled scope(instructions, respelling);
    if (!assemble(respelling.text, cursor.whole())) continue;
    names.record(output.current_index, output.current(cursor.whole()).instructions.offsets.back());
    return true;
  }
  const Respelling& respelling = names.spell(names.spellings() > 1);
  const Instructions::Respelled scope(instructions, respelling);
  instructions.report(respelling.text, cursor.whole());
  return true;
}

bool Reader::read_as_pasted(std::string_view text, Place place) {
  Pasted pasted = read_pasted(text, input.is_sass());
  if (pasted.restarts_addresses) {
    instructions.restart_addresses(place);
    addresses.restart();
  }
  if (pasted.kind == Pasted::kUnknown || pasted.kind == Pasted::kHeading)
    return pasted.kind == Pasted::kHeading;
  place = place.part(pasted.text.data() - text.data(), pasted.text.size());
  if (pasted.kind == Pasted::kLabel) {
    if (instructions.recognises(text)) return false;  // a stray colon must not make it a label
    symbols.define_label(symbols.find(pasted.text, place), place);
  } else if (!assemble(pasted.text, place, pasted.address)) {
    instructions.report(pasted.text, place);
  }
  return true;
}

}  // namespace gpuasm::source
