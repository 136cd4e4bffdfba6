// Reads statements, and hands each to the part of the language that it belongs to.
#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "source/conditions.hpp"
#include "source/data.hpp"
#include "source/instructions.hpp"
#include "source/macros.hpp"
#include "source/names.hpp"
#include "source/read_ahead.hpp"
#include "source/symbol_table.hpp"

namespace gpuasm::source {

// A statement after expansion, and the bytes that it made.
struct Listed {
  const char* kind;
  std::string text;
  int section;
  size_t offset, size;
};

// A directive for the caller, and the size that its section had.
struct Postponed {
  Cursor statement;
  size_t offset;
};

struct Directive;

class Reader {
 public:
  Reader();
  Reader(const Reader&) = delete;

  // Leaves a directive, named in lower case, to the caller even if it is built in.
  void reserve_directive(std::string_view name) { reserved_.insert(input.keep(name)); }

  bool is_reserved(std::string_view name) const { return reserved_.count(name); }

  // Lets the reader go on past a reserved directive that has only plain numbers, and add it to `postponed`.
  void postpone_directive(std::string_view name) { postponable_.insert(input.keep(name)); }

  // From now on, a statement with this text appends `bytes` in any section of the current one's group.
  void learn(std::string_view statement, std::string_view bytes);

  // Reads up to a directive that is the caller's. False at the end of the source.
  // `on_long_run` is called once if that takes more than a few statements.
  bool run(Cursor& directive, const std::function<void()>& on_long_run = [] {});

  // The names of the built-in directives.
  std::vector<std::string_view> directive_names() const;

  // Fills in what waited for symbols. The rest is in `fixups.unresolved`.
  void resolve();

  void note(const char* kind, std::string_view text, size_t size = 0);

  Problems problems;
  Input input{problems};
  Output output{problems};
  Symbols symbols{input, output, problems};
  Expressions expressions{symbols};
  Fixups fixups{input, symbols, output, problems};
  ListedAddresses addresses{output, problems};
  Instructions instructions{input, expressions, fixups, addresses, output, problems};
  Macros macros{input, expressions};
  Names names{input, expressions};
  Data data{input, expressions, fixups, output};
  std::optional<std::deque<Listed>> listing;
  std::deque<Postponed> postponed;
  std::map<int, SymbolTable> symbol_tables;  // by section
  bool has_string_lists = false;

 private:
  // These return whether the statement is the caller's.
  bool read_statement(Cursor& cursor);
  bool read_directive(std::string_view name, Cursor& cursor);
  bool read_reserved(std::string_view name, Cursor& cursor);

  bool append_learned(const Cursor& cursor);
  void append_known_lines();
  bool read_conditional(std::string_view name, Cursor& cursor);
  bool read_label(Cursor& cursor, std::string_view name, bool is_quoted);
  void read_assignment(Cursor& cursor, std::string_view name, Place place);
  void read_set(Cursor& cursor, bool must_be_new);
  void read_instruction(const Cursor& cursor);
  bool read_with_names(const Cursor& cursor);
  bool read_as_pasted(std::string_view text, Place place);
  // `column` is the address that a debugger or a profiler has put before the text.
  bool assemble(std::string_view text, Place place, std::optional<int64_t> column = {});
  void read_data_line(const Directive& directive, Cursor& cursor);
  ListedWord listed_word() const;
  std::string_view folded(std::string_view name);

  Conditions conditions_{input, expressions, problems};
  std::unordered_set<std::string_view> reserved_, postponable_;
  std::map<uint32_t, std::unordered_map<std::string_view, std::string>> learned_;  // by group
  std::string folded_, quoted_;
  bool has_assembled_ = false;
  std::unique_ptr<ReadAhead> ahead_;
};

}  // namespace gpuasm::source
