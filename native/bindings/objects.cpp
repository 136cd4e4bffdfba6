#include "bindings/objects.hpp"

#include <cmath>

namespace nb = nanobind;

namespace gpuasm {
namespace {

// A frozen dataclass with slots.
class Dataclass {
 public:
  // `own` are its fields after those of `Operand`. All of them must be named.
  Dataclass(nb::handle module, const char* name, std::initializer_list<const char*> own)
      : type_(module.attr(name)) {
    for (const char* field : {"text", "role", "slot", "modifiers"}) slots_.push_back(type_.attr(field));
    for (const char* field : own) slots_.push_back(type_.attr(field));
  }

  nb::object make(std::initializer_list<nb::handle> values) const {
    nb::object made = allocate(type_);
    const nb::object* slot = slots_.data();
    for (nb::handle value : values) fill(made, *slot++, value);
    return made;
  }

 private:
  nb::object type_;
  std::vector<nb::object> slots_;
};

struct Classes {
  nb::object module = nb::module_::import_("gpuasm.isa.operands");
  nb::object nan = nb::module_::import_("math").attr("nan");  // one object, so that operands can be equal
  Dataclass keyword{module, "Operand", {}};
  Dataclass reg{module, "Register", {"name", "file", "number", "count", "access"}};
  Dataclass list{module, "RegisterList", {"registers"}};
  Dataclass immediate{module, "Immediate", {"value", "bits", "typed"}};
  Dataclass constant{module, "Constant", {"bank", "index", "offset"}};
  Dataclass memory{module, "Memory", {"space", "descriptor", "registers", "offset"}};
  Dataclass target{module, "BranchTarget", {"address"}};
};

const Classes* classes = nullptr;  // kept until the process ends

// The fields that every operand has.
struct Common {
  nb::object text, role, slot, modifiers;
};

template <class Words>
nb::object words_tuple(const Words& words) {
  return make_tuple_of(words.size(), [&](size_t i) { return as_word(words[i]); });
}

nb::object as_real(double real) { return std::isnan(real) ? classes->nan : nb::float_(real); }

nb::object printed_value(const Part& part) {
  if (part.is_real) return as_real(part.real);
  return part.is_unsigned ? nb::int_(uint64_t(part.integer)) : nb::int_(part.integer);
}

nb::object typed_value(const Part& part) {
  const NumberType& type = part.type;
  if (type.kind == NumberType::kUnsigned) return nb::int_(type.as_unsigned(part.bits));
  if (type.kind == NumberType::kSigned) return nb::int_(type.as_signed(part.bits));
  nb::object low = as_real(type.as_float(part.bits));
  return type.is_pair ? nb::make_tuple(low, as_real(type.as_high_float(part.bits))) : low;
}

nb::object make_register(const Part& part, const Common& common, bool is_bare) {
  return classes->reg.make({common.text, common.role, common.slot, common.modifiers,
                            is_bare ? common.text : as_word(part.name), as_word(part.file),
                            part.number < 0 ? nb::none() : nb::object(nb::int_(part.number)),
                            nb::int_(part.count), as_word(part.access)});
}

// A register inside the brackets of `outer`, or None for null.
nb::object make_inner(const Part* part, const Common& outer) {
  if (!part) return nb::none();
  bool is_bare = part->suffix.empty();
  nb::object suffixes = make_tuple_of(!is_bare, [&](size_t) { return as_word(part->suffix); });
  return make_register(*part, {as_word(part->text), outer.role, outer.slot, suffixes}, is_bare);
}

nb::object make_bracketed(const Record& record, const Common& common) {
  auto& [text, role, slot, modifiers] = common;
  Bracket last = record.bracket(record.brackets);
  nb::object selector = make_inner(record.selector(), common);
  nb::int_ offset(last.sum);
  if (record.kind == Record::kConstant) {
    nb::object bank = selector.is_none() ? nb::int_(record.bracket(1).sum) : selector;
    return classes->constant.make(
        {text, role, slot, modifiers, bank, make_inner(last.first(), common), offset});
  }
  nb::object registers =
      make_tuple_of(last.registers.size(), [&](size_t i) { return make_inner(last.registers[i], common); });
  if (record.kind == Record::kRegisterList)
    return classes->list.make({text, role, slot, modifiers, registers});
  nb::object space = as_word(record.brackets > 1 ? "" : record.space);  // `desc[UR4][R2]` has none
  return classes->memory.make({text, role, slot, modifiers, space, selector, registers, offset});
}

}  // namespace

void load_operand_classes() {
  if (!classes) classes = new Classes;
}

nb::object make_operand(const Record& record, nb::handle role_name) {
  Common common{as_word(record.text), nb::borrow(role_name), as_word(record.slot),
                words_tuple(record.modifiers)};
  auto& [text, role, slot, modifiers] = common;
  switch (record.kind) {
    case Record::kKeyword:
      return classes->keyword.make({text, role, slot, modifiers});
    case Record::kRegister:
      return make_register(record.part(), common, !record.modifiers.size());
    case Record::kImmediate: {
      const Part& part = record.part();
      return classes->immediate.make(
          {text, role, slot, modifiers, printed_value(part), nb::int_(part.bits), typed_value(part)});
    }
    case Record::kTarget:
      return classes->target.make({text, role, slot, modifiers, nb::int_(record.part().integer)});
    default:
      return make_bracketed(record, common);
  }
}

}  // namespace gpuasm
