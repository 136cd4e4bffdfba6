#include "engine/printer.hpp"

#include "engine/constants.hpp"
#include "engine/floats.hpp"

namespace gpuasm {
namespace {
// Shared nodes let a damaged table describe an endless walk.
constexpr int kMaxSteps = 100'000;
}  // namespace

template <int kOutput>
const Form* Printer::decode(const uint8_t* code, size_t available, int64_t address) {
  Bits bits = Bits::load(code, available) | engine_.modes;
  Bits first_unit = Bits::first_bytes(reach = engine_.syntax().unit) | kModes;
  for (const Form* form : engine_.table->dispatch.candidates(bits)) {
    if (!bits.matches(form->mask & first_unit, form->value)) continue;
    reach = std::max(reach, form->size);
    if (!bits.matches(form->mask, form->value) || size_t(form->size) > available) continue;
    Result result = walk<kOutput>(*form, form->root, bits, address);
    if (result == kInvalid) break;
    if (result != kPrinted || size_t(size) > available) continue;
    word = bits & (Bits::first_bytes(size) | kModes);
    return form;
  }
  return nullptr;
}

template <int kOutput>
Printer::Result Printer::walk(const Form& form, const Node* node, const Bits& bits, int64_t address) {
  form_ = &form;
  word = bits;
  address_ = address;
  size = form.size;
  depth_ = steps_ = 0;
  has_target = false;
  if (kOutput & kText) line.clear();
  if (kOutput & kSpans) spans.clear();
  if (kOutput & kWords) columns.clear();
  bool has_columns = kOutput & kWords && node->kind == Kind::kSeq;
  Result result = has_columns ? visit_columns<kOutput>(node->as<Seq>()) : visit<kOutput>(node);
  return kOutput & kText && line.overflowed() ? kInvalid : result;
}

Printer::Result Printer::extend(const Node* node, const Bits& modes) {
  Bits own = word;
  word |= modes;
  Result result = visit<kEverything>(node);
  word = own;
  return line.overflowed() ? kInvalid : result;
}

template <int kOutput>
Printer::Result Printer::visit_columns(const Seq& root) {
  for (const Node* child : root.children) {
    columns.push_back(spans.size());
    if (Result result = visit<kOutput>(child)) return result;
  }
  columns.push_back(spans.size());
  return kPrinted;
}

template <int kOutput>
Printer::Result Printer::visit(const Node* node) {
  if (++steps_ > kMaxSteps) return kInvalid;
  switch (node->kind) {
    case Kind::kText:
      if (kOutput & kWords) break;
      if (kOutput & kText) line.put(node->as<Text>().text.printed);
      return kPrinted;
    case Kind::kSeq:
      for (const Node* child : node->as<Seq>().children) {
        if (child->kind == Kind::kText && !(kOutput & kWords)) {
          if (kOutput & kText) line.put(child->as<Text>().text.printed);
        } else if (Result result = visit<kOutput>(child)) {
          return result;
        }
      }
      return kPrinted;
    case Kind::kSet:
      return visit_set<kOutput>(node->as<Set>());
    case Kind::kChoice:
      return visit_choice<kOutput>(node->as<Choice>());
    default:
      break;
  }
  size_t index = spans.size();
  if (kOutput & kSpans) spans.push_back({node, nullptr, depth_, int(line.size()), 0, 0});
  int64_t value = 0;
  Result result;
  if (node->kind == Kind::kOperand) {
    ++depth_;
    result = visit<kOutput>(node->as<Operand>().node);
    --depth_;
  } else if ((result = visit_leaf<kOutput>(node, value))) {
    culprit = node;
  }
  if (kOutput & kSpans) {
    spans[index].end = line.size();
    spans[index].value = value;
  }
  return result;
}

template <int kOutput>
Printer::Result Printer::visit_choice(const Choice& choice) {
  size_t length = line.size(), index = spans.size();
  int size_before = size;
  bool had_target = has_target;
  for (const Arm& arm : choice.arms) {
    if (!word.matches(arm.mask, arm.value) || arm.use == Use::kParse) continue;
    size = std::max(size_before, arm.size);
    reach = std::max(reach, size);
    if (kOutput & kSpans) spans.push_back({&choice, &arm, depth_, int(length), 0, 0});
    Result result = visit<kOutput>(arm.node);
    if (kOutput & kSpans) spans[index].end = line.size();
    if (result != kNoSpelling) return result;
    if (kOutput & kText) line.cut(length);
    if (kOutput & kSpans) spans.resize(index);
    has_target = had_target;
  }
  size = size_before;
  return kNoSpelling;
}

template <int kOutput>
Printer::Result Printer::visit_set(const Set& set) {
  size_t start = line.size();
  for (const Node* child : set.children) {
    size_t before = line.size();
    if (kOutput & kText && before > start) line.put(set.separator);
    size_t after_separator = line.size();
    if (Result result = visit<kOutput>(child)) return result;
    if (kOutput & kText && line.size() == after_separator) line.cut(before);
  }
  return kPrinted;
}

template <int kOutput>
Printer::Result Printer::visit_leaf(const Node* node, int64_t& value) {
  constexpr bool text = kOutput & kText;
  switch (node->kind) {
    case Kind::kText:
      if (text) line.put(node->as<Text>().text.printed);
      return kPrinted;
    case Kind::kMnemonic:
      if (text) {
        mnemonic_start = line.size();
        line.put(form_->name);
      }
      return kPrinted;
    case Kind::kNumber: {
      auto& number = node->as<Number>();
      value = number.field.value(word);
      bool is_signed = number.field.is_signed || number.field.bias < 0 || number.field.scale < 0;
      if (text) line.put_integer(value, is_signed, number.format == Number::kHex);
      return kPrinted;
    }
    case Kind::kFloat: {
      auto& real = node->as<Float>();
      value = real.field.raw(word);
      FloatFormat format{real.exponent, real.field.width - 1 - real.exponent};
      if (text) format.print(value, (word & kExplicit).any(), line);
      return kPrinted;
    }
    case Kind::kTarget: {
      auto& branch = node->as<Target>();
      value = target = uint64_t(address_) + form_->size + branch.field.value(word);
      has_target = true;
      target_start = line.size();
      if (text) line.put_integer(branch.absolute ? target : branch.field.raw(word), true, branch.absolute);
      target_end = line.size();
      return kPrinted;
    }
    case Kind::kRegister: {
      auto& reg = node->as<Register>();
      value = reg.field.value(word);
      if (value < 0 || value > reg.limit - (reg.ranged ? reg.count : 1)) return kNoSpelling;
      if (!text) return kPrinted;
      line.put(reg.file.printed);
      bool several = reg.ranged && reg.count > 1;
      if (several) line.put('[');
      line.put_number(value, 10);
      if (several) {
        line.put(':');
        line.put_number(value + reg.count - 1, 10);
        line.put(']');
      }
      return kPrinted;
    }
    case Kind::kNames:
    case Kind::kConst: {
      auto& names = node->as<Names>();
      const Entry* entry = names.find(value = names.field.raw(word));
      if (text && entry) line.put(entry->text.printed);
      return entry ? kPrinted : kNoSpelling;
    }
    case Kind::kLiteral: {
      auto& literal = node->as<Literal>();
      value = literal.field.raw(word);
      auto spelled = spell_literal(literal.type, literal.field.width, value, (word & kExplicit).any());
      if (text && spelled) spelled->print(line);
      return spelled ? kPrinted : kNoSpelling;
    }
    case Kind::kRequire:
      return node->as<Require>().holds(word) ? kPrinted : kNoSpelling;
    case Kind::kAccess:
      value = node->as<Access>().field.value(word);
      return kPrinted;
    case Kind::kInvalid:
      return kInvalid;
    default:
      return kPrinted;
  }
}

template const Form* Printer::decode<Printer::kNothing>(const uint8_t*, size_t, int64_t);
template const Form* Printer::decode<Printer::kText>(const uint8_t*, size_t, int64_t);
template const Form* Printer::decode<Printer::kSpans>(const uint8_t*, size_t, int64_t);
template const Form* Printer::decode<Printer::kText | Printer::kSpans>(const uint8_t*, size_t, int64_t);
template const Form* Printer::decode<Printer::kEverything>(const uint8_t*, size_t, int64_t);
template Printer::Result Printer::walk<Printer::kNothing>(const Form&, const Node*, const Bits&, int64_t);
template Printer::Result Printer::walk<Printer::kText>(const Form&, const Node*, const Bits&, int64_t);
template Printer::Result Printer::walk<Printer::kSpans>(const Form&, const Node*, const Bits&, int64_t);
template Printer::Result Printer::walk<Printer::kText | Printer::kSpans>(const Form&, const Node*,
                                                                         const Bits&, int64_t);

}  // namespace gpuasm
