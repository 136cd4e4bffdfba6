// A precedence-climbing parser that folds numbers as it goes. Operands often are no expression, so a
// syntax error is a `false`, and becomes an exception only where one was required.
#include "source/expression.hpp"

#include <charconv>
#include <cstring>

namespace gpuasm::source {
namespace {

constexpr int kNoOperator = 7;  // above every precedence
// What may follow an AMD register's name, and the likely misspellings, which must not become symbols.
constexpr std::string_view kHalves[] = {"", ".l", ".h", ".lo", ".hi"};

struct Operator {
  Op op;
  int precedence = 0, length = 1;
};

Operator binary_operator(char first, char second) {
  switch (first) {
    case '|':
      return second == '|' ? Operator{Op::kOr, 1, 2} : Operator{Op::kBitOr, 5};
    case '&':
      return second == '&' ? Operator{Op::kAnd, 2, 2} : Operator{Op::kBitAnd, 5};
    case '=':
      return {Op::kEqual, second == '=' ? 3 : 0, 2};
    case '!':
      return second == '=' ? Operator{Op::kNotEqual, 3, 2} : Operator{Op::kBitOrNot, 5};
    case '<':
      if (second == '<') return {Op::kShiftLeft, 6, 2};
      if (second == '>') return {Op::kNotEqual, 3, 2};
      return second == '=' ? Operator{Op::kLessEqual, 3, 2} : Operator{Op::kLess, 3};
    case '>':
      if (second == '>') return {Op::kShiftRight, 6, 2};
      return second == '=' ? Operator{Op::kGreaterEqual, 3, 2} : Operator{Op::kGreater, 3};
    case '+':
      return {Op::kAdd, 4};
    case '-':
      return {Op::kSubtract, 4};
    case '^':
      return {Op::kBitXor, 5};
    case '*':
      return {Op::kMultiply, 6};
    case '/':
      return {Op::kDivide, 6};
    case '%':
      return {Op::kRemainder, 6};
    default:
      return {Op::kNumber};
  }
}

constexpr Term number(int64_t value) { return {kNone, value}; }

class ExpressionParser {
 public:
  ExpressionParser(Expressions& owner, Cursor& cursor, const OperandContext* operand)
      : owner_(owner), symbols_(owner.symbols), cursor_(cursor), operand_(operand) {}

  bool parse(Term& term, int lowest = 1) {
    if (!unary(term)) return false;
    while (true) {
      size_t end = cursor_.at;
      char first = cursor_.peek();
      Operator found = binary_operator(first, cursor_.ahead(1));
      if (found.precedence < lowest) {
        cursor_.at = end;
        return true;
      }
      Place place = cursor_.place.part(cursor_.at, found.length);
      cursor_.at += found.length;
      past_operator_ = true;
      Term right;
      if (!parse(right, found.precedence + 1)) {
        if (!operand_) return false;
        cursor_.at = end;  // in an instruction, the operator may belong to what follows
        return true;
      }
      term = symbols_.combine(found.op, term, right, place);
    }
  }

  // A name such as `$k(int*)$f(int)`, which runs up to the bracket that closes the label's mark.
  bool demangled(Term& term) {
    std::string_view text = cursor_.text;
    size_t end = 0;
    for (int open = 0; end < text.size() && (open || text[end] != ')'); ++end)
      open += (text[end] == '(') - (text[end] == ')');
    std::string_view name = text.substr(0, end);
    size_t bracket = name.find('(');
    bool follows_name =
        bracket != name.npos && bracket && (is_name_char(name[bracket - 1]) || name[bracket - 1] == '>');
    if (!follows_name || is_digit(name[0])) return false;
    cursor_.at = end;
    return symbol(name, 0, term);
  }

  [[noreturn]] void fail() {
    cursor_.at = error_at_;
    cursor_.fail(error_);
  }

 private:
  bool refuse(const char* message, size_t at) {
    error_ = message;
    error_at_ = at;
    return false;
  }
  Place since(size_t start) const { return cursor_.place.part(start, cursor_.at - start); }

  bool unary(Term& term) {
    if (++depth_ > kMaxExpressionNesting) {
      cursor_.fail("this expression nests deeper than the limit of " + std::to_string(kMaxExpressionNesting));
    }
    char sign = cursor_.peek();
    size_t start = cursor_.at;
    bool found;
    if (sign == '-' || sign == '+' || sign == '~' || sign == '!' || sign == '`') {
      ++cursor_.at;
      past_operator_ |= sign != '-';
      found = unary(term);
      if (found && sign == '-') term = symbols_.combine(Op::kSubtract, number(0), term, since(start));
      if (found && sign == '~') term = symbols_.combine(Op::kBitXor, term, number(-1), since(start));
      if (found && sign == '!') {
        term = symbols_.combine(Op::kEqual, term, number(0), since(start));
        term = symbols_.combine(Op::kBitAnd, term, number(1), since(start));
      }
    } else {
      found = primary(term);
      if (found && cursor_.ahead() == '@' && is_letter(cursor_.ahead(1))) specifier(term, start);
    }
    --depth_;
    return found;
  }

  bool primary(Term& term) {
    char c = cursor_.ahead();
    size_t start = cursor_.at;
    if (is_digit(c)) return numeral(term);
    if (c == '.' && is_digit(cursor_.ahead(1)) && real(term)) return true;
    if (c == '(') {
      ++cursor_.at;
      past_operator_ = true;
      return enclosed(term, ')');
    }
    if (c == '[' && (!operand_ || !operand_->is_sass)) {
      ++cursor_.at;
      return enclosed(term, ']');
    }
    if (c == '\'') return character(term);
    if (c == '"') {
      std::string name = cursor_.string();
      return symbol(name, start, term);
    }
    std::string_view name = cursor_.bare_name();
    if (name.empty() || is_register(name)) return refuse("expected an expression", start);
    if (cursor_.ahead() == '(') return call(name, start, term);
    if (name == ".") {
      if (operand_) operand_->names.push_back(kNone);
      term = symbols_.here(since(start));
      return true;
    }
    for (size_t i = 0; function_ && i < arguments_->size(); ++i) {
      if (name == function_->parameters[i]) {
        term = (*arguments_)[i];
        return true;
      }
    }
    return symbol(name, start, term);
  }

  // A symbol may be named `a0` or `vcc`. In AMD source it counts wherever that cannot be a register.
  // `off` is none: a form that takes it never asks for a value. Nor is `v1@abs64` or `v1.x`.
  bool is_register(std::string_view name) const {
    if (!operand_ || operand_->is_label || !operand_->syntax.is_reserved(name)) return false;
    if (cursor_.ahead() == '@') return false;
    std::string_view suffix = name.substr(std::min(name.find('.'), name.size()));
    auto is_suffix = [&](std::string_view each) { return equals_folded(suffix, each); };
    if (!operand_->is_sass && std::none_of(std::begin(kHalves), std::end(kHalves), is_suffix)) return false;
    if (operand_->is_sass || !symbols_.is_defined(name)) return true;
    return name != "off" && !past_operator_ && !operand_->is_number;
  }

  bool symbol(std::string_view name, size_t start, Term& term) {
    return reference(symbols_.find(name, since(start)), start, term);
  }

  bool reference(SymbolId id, size_t start, Term& term) {
    if (operand_) operand_->names.push_back(id);
    term = symbols_.reference(id, since(start));
    return true;
  }

  bool enclosed(Term& term, char closer) {
    return parse(term) &&
           (cursor_.accept(closer) || refuse(closer == ')' ? "expected ')'" : "expected ']'", cursor_.at));
  }

  // In an expression, a real stands for the bits of its double.
  bool real(Term& term) {
    Value value;
    size_t length = read_number(cursor_.text.substr(cursor_.at), value);
    if (!length || value.kind != Value::kReal || is_name_char(cursor_.ahead(length))) return false;
    cursor_.at += length;
    term = {kNone, 0, Term::kBitsOfReal};
    std::memcpy(&term.number, &value.real, sizeof value.real);
    return true;
  }

  bool numeral(Term& term) {
    size_t start = cursor_.at;
    std::string_view text = cursor_.text.substr(start);
    if (starts_with(text, "32@lo(") || starts_with(text, "32@hi(")) {
      // nvdisasm's spelling of the halves of an address.
      cursor_.at += 6;
      if (!enclosed(term, ')')) return false;
      term = symbols_.specify(term, text[3] == 'l' ? "abs32@lo" : "abs32@hi", since(start));
      return true;
    }
    int base = text[0] == '0' ? 8 : 10;
    if (base == 8 && lower(cursor_.ahead(1)) == 'x') {
      base = 16;
      cursor_.at += 2;
    }
    if (base == 8 && lower(cursor_.ahead(1)) == 'b' && is_digit(cursor_.ahead(2))) {
      base = 2;
      cursor_.at += 2;
    }
    uint64_t value = 0;
    const char* digits = cursor_.text.data() + cursor_.at;
    auto [end, error] = std::from_chars(digits, text.data() + text.size(), value, base);
    cursor_.at += end - digits;

    char suffix = cursor_.ahead();
    if (error == std::errc() && (suffix == 'b' || suffix == 'f') && !is_name_char(cursor_.ahead(1))) {
      ++cursor_.at;
      return numbered_label(value, suffix == 'f', start, term);
    }
    for (char letter : {'u', 'l', 'l'}) cursor_.at += lower(cursor_.ahead()) == letter;
    if (error == std::errc() && !is_name_char(cursor_.ahead())) {
      term = number(value);
      return true;
    }
    cursor_.at = start;
    if (real(term)) return true;
    if (error == std::errc::result_out_of_range) cursor_.fail("this number does not fit in 64 bits");
    return refuse("this number is malformed", start);
  }

  bool numbered_label(uint64_t label, bool is_forward, size_t start, Term& term) {
    Place place = since(start);
    SymbolId id =
        is_forward ? symbols_.next_numbered(label, place) : symbols_.previous_numbered(label, place);
    if (id == kNone) throw SourceError{place, "no label " + std::to_string(label) + ": comes before this"};
    if (operand_) operand_->names.push_back(kNone);
    return reference(id, start, term);
  }

  bool character(Term& term) {
    size_t start = cursor_.at;
    char c = cursor_.ahead(1);
    cursor_.at = std::min(start + 2, cursor_.text.size());
    term = number(static_cast<unsigned char>(c == '\\' ? cursor_.escape() : c));
    if (cursor_.ahead() != '\'') return refuse("expected one character in quotes", start);
    ++cursor_.at;
    return true;
  }

  void specifier(Term& term, size_t start) {
    std::string name;
    while (cursor_.ahead() == '@' ||
           (!name.empty() && (is_letter(cursor_.ahead()) || is_digit(cursor_.ahead())))) {
      name += lower(cursor_.text[cursor_.at++]);
    }
    term = symbols_.specify(term, std::string_view(name).substr(1), since(start));
  }

  bool call(std::string_view name, size_t start, Term& term) {
    auto function = owner_.functions.find(name);
    bool is_folding = name == "max" || name == "or";
    if (!is_folding && function == owner_.functions.end()) return refuse("unknown function", start);
    std::vector<Term> arguments;
    ++cursor_.at;
    bool found;
    do found = parse(arguments.emplace_back());
    while (found && cursor_.accept(','));
    if (!found) return false;
    if (!cursor_.accept(')')) return refuse("expected ',' or ')'", cursor_.at);
    if (is_folding) {
      term = arguments[0];
      for (size_t i = 1; i < arguments.size(); ++i) {
        term = symbols_.combine(name == "max" ? Op::kMax : Op::kBitOr, term, arguments[i], since(start));
      }
      return true;
    }
    return expand(function->second, arguments, since(start), term);
  }

  bool expand(const Function& function, const std::vector<Term>& arguments, Place place, Term& term) {
    if (arguments.size() != function.parameters.size()) {
      throw SourceError{place,
                        "this function takes " + std::to_string(function.parameters.size()) + " arguments"};
    }
    // A body may use an argument twice. As a variable, the argument is still evaluated once.
    std::vector<Term> shared;
    for (Term argument : arguments) shared.push_back(symbols_.share(argument, place));
    Cursor body{function.body, place};
    ExpressionParser inner(owner_, body, nullptr);
    inner.function_ = &function;
    inner.arguments_ = &shared;
    try {
      if (!inner.parse(term)) inner.fail();
    } catch (SourceError& error) {
      error.place = place;
      throw;
    }
    return true;
  }

  Expressions& owner_;
  Symbols& symbols_;
  Cursor& cursor_;
  const OperandContext* operand_;
  const Function* function_ = nullptr;  // whose body this is
  const std::vector<Term>* arguments_ = nullptr;
  int depth_ = 0;
  bool past_operator_ = false;
  const char* error_ = "";
  size_t error_at_ = 0;
};

}  // namespace

Term Expressions::parse(Cursor& cursor) {
  cursor.skip_space();
  size_t start = cursor.at;
  ExpressionParser parser(*this, cursor, nullptr);
  Term term;
  if (!parser.parse(term)) parser.fail();
  cursor.token_from(start);
  return term;
}

bool Expressions::parse_operand(Cursor& cursor, const OperandContext& context, Term& term) {
  ExpressionParser parser(*this, cursor, &context);
  if (context.is_label && parser.demangled(term)) return true;
  // As in LLVM, an operator between bars needs parentheses, so that `|` always ends the operand.
  return parser.parse(term, context.inside_bars ? kNoOperator : 1);
}

}  // namespace gpuasm::source
