// Evaluates expression trees as far as the symbols and addresses that are known allow.
#include "source/symbols.hpp"

namespace gpuasm::source {

std::optional<int64_t> apply(Op op, int64_t left, int64_t right) {
  uint64_t a = left, b = right;
  switch (op) {
    case Op::kOr:
      return left || right;
    case Op::kAnd:
      return left && right;
    // As in GNU as, a true comparison is all ones.
    case Op::kEqual:
      return -(left == right);
    case Op::kNotEqual:
      return -(left != right);
    case Op::kLess:
      return -(left < right);
    case Op::kLessEqual:
      return -(left <= right);
    case Op::kGreater:
      return -(left > right);
    case Op::kGreaterEqual:
      return -(left >= right);
    case Op::kAdd:
      return a + b;
    case Op::kSubtract:
      return a - b;
    case Op::kBitOr:
      return a | b;
    case Op::kBitOrNot:
      return a | ~b;
    case Op::kBitXor:
      return a ^ b;
    case Op::kBitAnd:
      return a & b;
    case Op::kMultiply:
      return a * b;
    case Op::kShiftLeft:
      return b < 64 ? a << b : 0;
    case Op::kShiftRight:
      return b < 64 ? a >> b : 0;
    case Op::kMax:
      return std::max(left, right);
    default:
      break;
  }
  if (!right) return std::nullopt;
  if (right == -1) return op == Op::kDivide ? -a : 0;
  return op == Op::kDivide ? left / right : left % right;
}

Relocatable Symbols::evaluate(Term term, Place place) {
  return term.is_number() ? Relocatable{term.number} : evaluate_node(term.node, place, 0);
}

Relocatable Symbols::evaluate_node(NodeId id, Place place, int depth) {
  if (depth > kMaxEvaluationDepth) {
    throw SourceError{place, "this expression and its symbols nest deeper than the limit of " +
                                 std::to_string(kMaxEvaluationDepth)};
  }
  // Trees can be large, and each use of one walks it again.
  input_.charge_statements(id % 4 == 0, place);
  const Node node = nodes_[id];
  if (node.op == Op::kNumber) return {node.number};
  if (node.op == Op::kSymbol) return evaluate_symbol(node.left, place, depth + 1);
  Relocatable left = evaluate_node(node.left, place, depth + 1);
  if (node.op != Op::kSpecifier) {
    return evaluate_binary(node.op, left, evaluate_node(node.right, place, depth + 1), place);
  }
  if (left.specifier != kNone) throw SourceError{place, "an expression takes one specifier"};
  if (specifiers_[node.right] != "srel") {
    left.specifier = node.right;
    return left;
  }
  // A label's offset in its own section.
  if (left.plus == kNone || left.minus != kNone || left.is_blocked || symbols_[left.plus].section == kNone) {
    left.is_blocked = !left.is_number();
    return left;
  }
  return {wrapping_add(left.addend, symbols_[left.plus].offset), kNone, kNone, kNone, true};
}

Relocatable Symbols::evaluate_symbol(SymbolId id, Place place, int depth) {
  Symbol& symbol = symbols_[id];
  if (symbol.section != kNone) {
    if (!symbol.is_superseded) return {0, id, kNone, kNone, true};
    return {wrapping_add(symbol.offset, -symbols_[symbol.base].offset), symbol.base, kNone, kNone, true};
  }
  if (symbol.kind == Symbol::kUndefined) return {0, id};
  if (symbol.value.is_number()) return {symbol.value.number};
  if (auto found = remembered_.find(id); found != remembered_.end()) return found->second;
  if (symbol.is_evaluating)
    throw SourceError{place, std::string(symbol.name) + " is defined in terms of itself"};

  struct Visit {
    bool& flag;
    ~Visit() { flag = false; }
  } visit{symbol.is_evaluating = true};
  Relocatable value = evaluate_node(symbol.value.node, place, depth);
  bool is_address =
      value.plus != kNone && value.minus == kNone && value.specifier == kNone && !value.is_blocked;
  if (!is_address || symbols_[value.plus].section == kNone) return remembered_[id] = value;
  // Labels never move, so this is a label from now on.
  const Symbol& label = symbols_[value.plus];
  symbol.section = label.section;
  symbol.offset = wrapping_add(label.offset, value.addend);
  symbol.base = label.kind == Symbol::kLabel ? value.plus : label.base;
  return evaluate_symbol(id, place, depth);
}

std::optional<Relocatable> Symbols::sum(Relocatable left, Relocatable right, bool subtract) const {
  if (right.specifier != kNone && (subtract || left.specifier != kNone)) return std::nullopt;
  if (subtract) std::swap(right.plus, right.minus);
  Relocatable result{*apply(subtract ? Op::kSubtract : Op::kAdd, left.addend, right.addend)};
  result.specifier = std::max(left.specifier, right.specifier);
  result.uses_label = left.uses_label || right.uses_label;
  for (SymbolId* plus : {&left.plus, &right.plus}) {
    for (SymbolId* minus : {&left.minus, &right.minus}) {
      if (*plus == kNone || *minus == kNone || result.specifier != kNone) continue;
      const Symbol &a = symbols_[*plus], &b = symbols_[*minus];
      if (a.section == kNone || a.section != b.section) continue;
      result.addend = wrapping_add(result.addend, static_cast<uint64_t>(a.offset) - b.offset);
      *plus = *minus = kNone;
    }
  }
  if ((left.plus != kNone && right.plus != kNone) || (left.minus != kNone && right.minus != kNone)) {
    return std::nullopt;
  }
  result.plus = std::max(left.plus, right.plus);
  result.minus = std::max(left.minus, right.minus);
  return result;
}

Relocatable Symbols::evaluate_binary(Op op, Relocatable left, Relocatable right, Place place) const {
  if (left.is_blocked) return left;
  if (right.is_blocked) return right;
  Relocatable spent = left.has_spent() ? left : right;
  auto with_spent = [&](Relocatable result) {
    result.spent_plus = spent.spent_plus;
    result.spent_minus = spent.spent_minus;
    return result;
  };
  bool is_sum = op == Op::kAdd || op == Op::kSubtract;
  if (auto result = is_sum ? sum(left, right, op == Op::kSubtract) : std::nullopt) return with_spent(*result);
  if (!spent.has_spent()) {
    const Relocatable& side = left.is_number() ? right : left;
    spent.spent_plus = side.plus;
    spent.spent_minus = side.minus;
  }
  left = placed(left);
  right = placed(right);
  if (auto result = is_sum ? sum(left, right, op == Op::kSubtract) : std::nullopt) return with_spent(*result);
  for (const Relocatable& side : {left, right}) {
    if (side.is_number()) continue;
    bool minus_waits = side.minus != kNone && symbols_[side.minus].section == kNone;
    return {0, minus_waits || side.plus == kNone ? side.minus : side.plus, kNone, kNone, true, true};
  }
  if (left.specifier != kNone || right.specifier != kNone) {
    throw SourceError{place, "a number can be added to a value with a specifier, and no more"};
  }
  auto result = apply(op, left.addend, right.addend);
  if (!result) throw SourceError{place, "division by zero"};
  return with_spent({*result, kNone, kNone, kNone, left.uses_label || right.uses_label});
}

Relocatable Symbols::placed(Relocatable value) const {
  if (value.is_blocked || value.specifier != kNone) return value;
  for (SymbolId* id : {&value.plus, &value.minus}) {
    if (*id == kNone || symbols_[*id].section == kNone) continue;
    if (auto base = output_.sections[symbols_[*id].section].address) {
      uint64_t address = wrapping_add(*base, symbols_[*id].offset);
      value.addend = wrapping_add(value.addend, id == &value.plus ? address : -address);
      *id = kNone;
    }
  }
  return value;
}

std::string Symbols::why_no_number(const Relocatable& value) const {
  for (SymbolId id : {value.plus, value.minus}) {
    if (id != kNone && symbols_[id].kind == Symbol::kUndefined) return undefined(id);
  }
  return "this expression depends on an address that only a linker will know";
}

int64_t Symbols::number(Term term, Place place) {
  if (term.is_number()) return term.number;
  Relocatable value = placed(evaluate(term, place));
  if (value.is_number() && value.specifier == kNone) return value.addend;
  throw SourceError{place,
                    why_no_number(value) + "; the value is needed here, before any later line is read"};
}

void Symbols::require_relocatable(const Relocatable& value, Place place) {
  if (value.is_blocked) throw SourceError{place, why_no_number(value)};
  for (SymbolId id : {value.plus, value.minus}) {
    // No other file can define a temporary symbol.
    if (id != kNone && symbols_[id].kind == Symbol::kUndefined && starts_with(symbols_[id].name, ".L")) {
      throw SourceError{place, undefined(id)};
    }
  }
}

}  // namespace gpuasm::source
