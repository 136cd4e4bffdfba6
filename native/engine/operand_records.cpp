// Makes the record of one operand from the nodes that printed it.
#include "amd/operands.hpp"
#include "engine/floats.hpp"
#include "engine/records.hpp"

namespace gpuasm {
namespace {

// The length of the word that starts `text`. nvdisasm spells a value that has no name with question marks.
size_t word_length(std::string_view text) {
  size_t length = 0;
  while (length < text.size() && (is_word(text[length]) || text[length] == '?')) ++length;
  return length;
}

// The file of a SASS register that has a name in place of a number, or nothing.
std::string_view file_of_named(std::string_view name) {
  if (name == "RZ" || name == "URZ" || name == "PT" || name == "UPT" || name == "PR" || name == "UPR")
    return name.substr(0, name.size() - 1);
  return has_prefix(name, "SR") ? "SR" : "";
}

std::string_view sign_name(char sign) {
  return sign == '-' ? "neg" : sign == '!' ? "not" : sign == '~' ? "inv" : sign == '|' ? "abs" : "";
}

bool is_wrapper(std::string_view name) {
  return name == "neg" || name == "abs" || name == "sext" || name == "lit" || name == "lit64";
}

void set_integer(Part& part, int64_t value, bool is_unsigned) {
  part.integer = value;
  part.is_unsigned = is_unsigned;
}

// `spelling` is a table's own, of an inline constant.
void set_spelled(Part& part, std::string_view spelling) {
  Value value;
  read_number(spelling, value);
  part.is_real = value.kind == Value::kReal;
  part.real = value.real;
  part.integer = value.integer;
}

void set_number(Part& part, const Field& field, int64_t value) {
  bool is_signed = field.is_signed || field.bias < 0 || field.scale < 0;
  set_integer(part, value, !is_signed);
  part.type = {is_signed ? NumberType::kSigned : NumberType::kUnsigned, uint8_t(field.width > 32 ? 64 : 32)};
  part.bits = value & low_mask(part.type.width);
}

void set_float(Part& part, const Float& real, uint64_t raw) {
  FloatFormat format{real.exponent, real.field.width - 1 - real.exponent};
  part.is_real = true;
  part.real = format.any_value(raw);
  int width = real.exponent == 11 ? 64 : real.field.width;
  part.type = {NumberType::kFloat, uint8_t(width), uint8_t(real.exponent)};
  part.bits = raw << (width - real.field.width);
}

void set_literal(Part& part, const Literal& literal, uint64_t raw) {
  LiteralSpelling spelling = *spell_literal(literal.type, literal.field.width, raw, false);
  spelling.real ? set_spelled(part, spelling.real) : set_integer(part, spelling.integer, spelling.is_hex);
  part.type = number_type(literal.type);
  bool is_upper_half = part.type.kind == NumberType::kFloat && part.type.width > literal.field.width;
  part.bits = is_upper_half ? raw << 32 : raw;
}

}  // namespace

void Decoder::read_operand(size_t index, Record::Presence presence) {
  const Span& whole = printer_.spans[index];
  auto& operand = whole.node->as<Operand>();
  auto open = [&] {
    records.emplace_back().presence = presence;
    open_bracket_ = 0;
    has_keyword_ = is_target_ = takes_suffix_ = false;
  };
  open();
  size_t start = whole.start;
  for (size_t i = index + 1, end = end_of(index); i < end; ++i) {
    const Span& span = printer_.spans[i];
    switch (span.node->kind) {
      case Kind::kText: {
        std::string_view words = span.node->as<Text>().text.printed;
        if (words == " " && operand.role == "operand" && !open_bracket_) {  // as in `RET R20 0x0`
          finish_operand(start, span.start);
          open();
          start = span.end;
        } else if (words == "@") {
          start = span.end;
        } else {
          read_words(span, words, operand);
        }
        break;
      }
      case Kind::kNames:
        read_words(span, span.node->as<Names>().find(span.value)->text.printed, operand);
        break;
      case Kind::kRegister:
        read_register(span, operand);
        break;
      case Kind::kNumber:
      case Kind::kFloat:
      case Kind::kTarget:
      case Kind::kConst:
      case Kind::kLiteral:
        read_numeral(span);
        break;
      default:
        break;
    }
  }
  finish_operand(start, whole.end);
}

// Fixed words of the table, such as `-|`, `desc[`, `.64+`, `RZ` or `sext(`.
void Decoder::read_words(const Span& span, std::string_view words, const Operand& operand) {
  Record& record = records.back();
  while (!words.empty() && !has_keyword_) {
    char first = words[0];
    size_t length = first == '.' ? 1 + word_length(words.substr(1)) : std::max<size_t>(1, word_length(words));
    char after = length < words.size() ? words[length] : 0;
    std::string_view word = words.substr(0, length);
    if (first == '.') {
      if (!open_bracket_) {
        record.modifiers.add(word.substr(1));
      } else if (takes_suffix_) {
        Part& part = parts_.back();
        part.suffix = word.substr(1);
        size_t end = span.end - words.size() + length;
        part.text = text_of(end - length - part.name.size(), end);
      }
    } else if (first == '[') {
      open_bracket_ = ++record.brackets;
    } else if (first == ']' || first == '+') {
      takes_suffix_ = false;
      if (first == ']') open_bracket_ = 0;
    } else if (!sign_name(first).empty()) {
      if (!record.parts.size() && !record.brackets) record.modifiers.add(sign_name(first));
    } else if (!word_length(word) && first != '{') {
      // A space, a comma or a parenthesis.
    } else if (after == '[') {
      if (!record.brackets) record.space = word;
    } else if (after == '(' && is_wrapper(word)) {
      record.modifiers.add(word);
    } else {
      // Outside brackets, the dots of a name are its own: SR_TID.X
      if (!open_bracket_ && (has_prefix(word, "SR") || file_of_named(word).empty())) length = words.size();
      read_name(words.substr(0, length), span, operand);
    }
    words.remove_prefix(length);
  }
}

void Decoder::read_name(std::string_view name, const Span& span, const Operand& operand) {
  bool is_labelled = !operand.type.empty();
  std::string_view file = is_labelled ? amd::file_of_named(name, operand.type) : file_of_named(name);
  if (span.node->kind == Kind::kNames) records.back().raw = span.value;
  takes_suffix_ = !file.empty();
  if (!file.empty()) {
    Part& part = add_part(name);
    part.is_register = true;
    part.file = file;
    part.name = name;
    if (is_labelled) {
      part.access = operand.access;
      part.count = amd::count_of_named(name);
    }
  } else if (name == "0" || name == "0x0") {
    add_part(name);
  } else if (!open_bracket_) {
    has_keyword_ = true;
  }
}

void Decoder::read_register(const Span& span, const Operand& operand) {
  auto& reg = span.node->as<Register>();
  Part& part = add_part(text_of(span.start, span.end));
  part.is_register = true;
  part.file = reg.file.printed;
  part.name = part.text;
  part.number = span.value;
  part.field = reg.field.start();
  part.access = operand.access;
  part.count = reg.count;
  takes_suffix_ = true;
  for (const Effect& effect : effects) {
    if (effect.field->mask != reg.field.mask) continue;
    part.access = part.access.empty() || part.access == effect.access ? effect.access : "rw";
    part.count = std::max(part.count, effect.count);
  }
}

void Decoder::read_numeral(const Span& span) {
  const Node& node = *span.node;
  takes_suffix_ = false;
  // Bare digits are part of a word, such as `???255`.
  if (open_bracket_ && node.kind == Kind::kNumber && node.as<Number>().format == Number::kDigits) return;
  Part& part = add_part(text_of(span.start, span.end));
  part.field = node.as<FieldNode>().field.start();
  if (node.kind == Kind::kNumber) {
    set_number(part, node.as<Number>().field, span.value);
  } else if (node.kind == Kind::kFloat) {
    set_float(part, node.as<Float>(), span.value);
  } else if (node.kind == Kind::kLiteral) {
    set_literal(part, node.as<Literal>(), span.value);
  } else if (node.kind == Kind::kConst) {
    const Entry* entry = node.as<Names>().find(span.value);
    set_spelled(part, entry->text.printed);
    part.bits = entry->pattern;
    part.type = number_type(node.as<Names>().type);
  } else {
    part.bits = part.integer = span.value;
    part.type = {NumberType::kSigned, 64};
    is_target_ = true;
  }
}

void Decoder::finish_operand(size_t start, size_t end) {
  Record& record = records.back();
  record.text = text_of(start, end);
  record.start = place(record.text);
  if (record.brackets && !has_keyword_) {
    bool is_constant = record.space == "c" || record.space == "cx";
    record.kind = is_constant ? Record::kConstant : Record::kMemory;
    if (engine_.syntax().is_amd) record.kind = Record::kRegisterList;
  } else if (record.parts.size() == 1 && !has_keyword_) {
    record.kind = record.part().is_register ? Record::kRegister : Record::kImmediate;
    if (is_target_) record.kind = Record::kTarget;
  }
  open_bracket_ = 0;
}

}  // namespace gpuasm
