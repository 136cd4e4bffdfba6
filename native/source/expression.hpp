// Parses expressions, with the operators and precedence of GNU as.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "source/symbols.hpp"

namespace gpuasm::source {

// A vendor's function, such as `alignto(a, b)`.
struct Function {
  std::vector<std::string> parameters;
  std::string body;
};
using Functions = std::map<std::string, Function, std::less<>>;

// What differs in an operand of an instruction, where an expression ends at the first thing that is none.
struct OperandContext {
  const Syntax& syntax;
  bool inside_bars, is_sass;
  bool is_number;                // it follows `v[` or `offset:`, where no register can stand
  bool is_label;                 // it follows the mark of a label, so no name in it is a register
  std::vector<SymbolId>& names;  // receives each symbol that is named, and kNone for `.` or `1f`
};

class Expressions {
 public:
  explicit Expressions(Symbols& symbols) : symbols(symbols) {}

  // These throw SourceError, and make the expression the cursor's last token.
  Term parse(Cursor& cursor);
  int64_t integer(Cursor& cursor) {
    Term term = parse(cursor);
    return symbols.number(term, cursor.last());
  }

  // False if no expression starts here. Throws only for one that has no value, such as `1/0`.
  bool parse_operand(Cursor& cursor, const OperandContext& context, Term& term);

  Symbols& symbols;
  Functions functions;
};

}  // namespace gpuasm::source
