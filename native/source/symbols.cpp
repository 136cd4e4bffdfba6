// Defines symbols and builds expression trees.
#include "source/symbols.hpp"

namespace gpuasm::source {
namespace {

constexpr size_t kMaxSpecifiers = 100;

// No bare name can clash with these.
std::string numbered_name(uint64_t number, uint32_t instance) {
  return ".L" + std::to_string(number) + ":" + std::to_string(instance);
}

// Operators on bits, and comparisons, show that an integer is meant.
Term::Sense sense_of(Op op, Term left, Term right) {
  bool is_arithmetic =
      op == Op::kAdd || op == Op::kSubtract || op == Op::kMultiply || op == Op::kDivide || op == Op::kMax;
  if (!is_arithmetic) return Term::kInteger;
  bool drops_remainder = op == Op::kDivide && apply(Op::kRemainder, left.number, right.number) != 0;
  bool are_integers = left.sense == Term::kInteger && right.sense == Term::kInteger;
  return are_integers && !drops_remainder ? Term::kInteger : Term::kSpoiled;
}

}  // namespace

SymbolId Symbols::make(std::string_view name, Place place) {
  if (symbols_.size() >= kMaxSymbols) {
    problems_.refuse(place, "the source passes the limit of " + std::to_string(kMaxSymbols) + " symbols");
  }
  symbols_.emplace_back().name = name;
  return symbols_.size() - 1;
}

const uint32_t* Symbols::look_up(std::string_view name, uint32_t hash) const {
  return by_name_.find(hash, [&](uint32_t id) { return symbols_[id].name == name; });
}

// Makes a new symbol for a name that has one.
SymbolId Symbols::supersede(std::string_view name, Place place) {
  const uint32_t* old = look_up(name, hash_of(name));
  const SymbolId id = make(symbols_[*old].name, place);
  by_name_.replace(old, id);
  return id;
}

SymbolId Symbols::find(std::string_view name, Place place) {
  const uint32_t hash = hash_of(name);
  if (const uint32_t* found = look_up(name, hash)) {
    const SymbolId id = *found;
    if (symbols_[id].is_counter) refresh_counters();
    return id;
  }
  const SymbolId id = make(input_.lasting(name), place);
  by_name_.add(hash, id);
  return id;
}

void Symbols::forget(std::string_view name) {
  if (look_up(name, hash_of(name))) supersede(name, {});
}

bool Symbols::is_defined(std::string_view name) const {
  const uint32_t* found = look_up(name, hash_of(name));
  return found && symbols_[*found].kind != Symbol::kUndefined;
}

bool Symbols::has_value(std::string_view name, Place place) {
  if (!is_defined(name)) return false;
  Relocatable value = evaluate_symbol(*look_up(name, hash_of(name)), place, 0);
  return value.plus == kNone || value.minus != kNone || symbols_[value.plus].kind != Symbol::kUndefined;
}

bool Symbols::take_as_keyword(SymbolId id) {
  if (id == kNone || symbols_[id].kind != Symbol::kUndefined) return false;
  if (!symbols_[id].is_keyword) keywords_.push_back(id);
  return symbols_[id].is_keyword = true;
}

void Symbols::becomes_defined(Symbol& symbol) {
  keyword_epoch_ += symbol.is_keyword;
  symbol.is_keyword = false;
  if (symbol.is_captured && !remembered_.empty()) remembered_ = {};
}

void Symbols::define_label(SymbolId id, Place place) {
  size_t offset = output_.current(place).size();
  Symbol& symbol = symbols_[id];
  if (symbol.kind != Symbol::kUndefined) {
    Location first = input_.locate(symbol.place);
    throw SourceError{place, std::string(symbol.name) + " is already defined, at " + std::string(first.file) +
                                 ":" + std::to_string(first.number)};
  }
  becomes_defined(symbol);
  list(id, place);
  symbol.kind = Symbol::kLabel;
  symbol.section = output_.current_index;
  symbol.offset = offset;
  symbol.place = place;
}

void Symbols::assign(SymbolId id, Term value, Place place, bool is_listed) {
  if (symbols_[id].kind == Symbol::kLabel) {
    throw SourceError{place, std::string(symbols_[id].name) + " is a label, and cannot be assigned"};
  }
  if (is_listed) list(id, place);
  // As in llvm-mc, each assignment but the first moves a symbol to the end of the list.
  if (is_listed && symbols_[id].kind == Symbol::kVariable) symbols_[id].rank = ++last_rank_;
  if (!value.is_number()) {
    list_used(value, place);
    Relocatable now = evaluate(value, place);
    if (now.is_number() && !now.uses_label) value = {kNone, now.addend};
  }
  if (symbols_[id].kind == Symbol::kUndefined) {
    becomes_defined(symbols_[id]);
  } else if (symbols_[id].is_captured) {
    SymbolId old = id;
    id = supersede(symbols_[old].name, place);
    symbols_[id] = symbols_[old];
    symbols_[old].is_superseded = true;
    symbols_[id].is_captured = false;
    if (!remembered_.empty()) remembered_ = {};
  } else {
    remembered_.erase(id);
  }
  Symbol& symbol = symbols_[id];
  symbol.kind = Symbol::kVariable;
  symbol.value = value;
  symbol.section = kNone;
  symbol.place = place;
}

std::string Symbols::undefined(SymbolId id) const {
  std::string_view name = symbols_[id].name;
  size_t colon = name.find(':');
  if (!starts_with(name, ".L") || colon == name.npos) return "undefined symbol " + std::string(name);
  return "no label " + std::string(name.substr(2, colon - 1)) + " comes after this";
}

SymbolId Symbols::next_numbered(uint64_t number, Place place) {
  return find(numbered_name(number, numbered_[number]), place);
}

SymbolId Symbols::previous_numbered(uint64_t number, Place place) {
  uint32_t count = numbered_[number];
  return count ? find(numbered_name(number, count - 1), place) : kNone;
}

void Symbols::define_numbered(uint64_t number, Place place) {
  define_label(next_numbered(number, place), place);
  ++numbered_[number];
}

void Symbols::list(SymbolId id, Place place) {
  Symbol& symbol = symbols_[id];
  if (symbol.rank) return;
  input_.charge_statements(kSlowStatementCost, place);
  symbol.rank = ++last_rank_;
  if (symbol.kind == Symbol::kUndefined) symbol.place = place;
}

std::vector<SymbolId> Symbols::listed() const {
  std::vector<SymbolId> ids;
  for (size_t id = 0; id < symbols_.size(); ++id) {
    if (symbols_[id].rank && !symbols_[id].is_superseded) ids.push_back(id);
  }
  std::sort(ids.begin(), ids.end(),
            [&](SymbolId a, SymbolId b) { return symbols_[a].rank < symbols_[b].rank; });
  return ids;
}

void Symbols::list_used(Term term, Place place) {
  if (term.is_number()) return;
  for (std::vector<NodeId> waiting{term.node}; !waiting.empty();) {
    Node& node = nodes_[waiting.back()];
    waiting.pop_back();
    if (node.is_listed || node.op == Op::kNumber) continue;
    node.is_listed = true;
    if (node.op == Op::kSymbol) {
      list(node.left, place);
    } else {
      if (node.op != Op::kSpecifier) waiting.push_back(node.right);
      waiting.push_back(node.left);
    }
  }
}

NodeId Symbols::add(Node node, Place place) {
  if (nodes_.size() >= kMaxExpressionNodes) {
    problems_.refuse(place, "expressions that wait for symbols pass the limit of " +
                                std::to_string(kMaxExpressionNodes) + " terms");
  }
  nodes_.push_back(node);
  return nodes_.size() - 1;
}

NodeId Symbols::store(Term term, Place place) {
  return term.is_number() ? add({Op::kNumber, false, false, kNone, kNone, term.number}, place) : term.node;
}

Term Symbols::load(NodeId node) const {
  return nodes_.at(node).op == Op::kNumber ? Term{kNone, nodes_[node].number} : Term{node};
}

Term Symbols::reference(SymbolId id, Place place) {
  Symbol& symbol = symbols_[id];
  if (symbol.kind == Symbol::kVariable && symbol.value.is_number()) return symbol.value;
  symbol.is_captured = true;
  return {add({Op::kSymbol, true, false, id, kNone, 0}, place)};
}

Term Symbols::here(Place place) {
  SymbolId id = find(".L:" + std::to_string(symbols_.size()), place);
  define_label(id, place);
  return reference(id, place);
}

Term Symbols::share(Term term, Place place) {
  if (term.is_number()) return term;
  SymbolId id = find(".L:" + std::to_string(symbols_.size()), place);
  assign(id, term, place, false);
  return reference(id, place);
}

bool Symbols::is_sum(Term term) const { return !term.is_number() && nodes_[term.node].is_sum; }

Term Symbols::combine(Op op, Term left, Term right, Place place) {
  if (left.is_number() && right.is_number()) {
    if (auto result = apply(op, left.number, right.number))
      return {kNone, *result, sense_of(op, left, right)};
    throw SourceError{place, "division by zero"};
  }
  bool sums = op != Op::kSubtract && (is_sum(left) || is_sum(right));
  NodeId first = store(left, place), second = store(right, place);
  return {add({op, sums, false, first, second, 0}, place)};
}

Term Symbols::specify(Term term, std::string_view specifier, Place place) {
  NodeId index = std::find(specifiers_.begin(), specifiers_.end(), specifier) - specifiers_.begin();
  if (index == kMaxSpecifiers) throw SourceError{place, "unknown specifier @" + std::string(specifier)};
  if (index == static_cast<NodeId>(specifiers_.size())) specifiers_.push_back(input_.keep(specifier));
  return {add({Op::kSpecifier, is_sum(term), false, store(term, place), index, 0}, place)};
}

}  // namespace gpuasm::source
