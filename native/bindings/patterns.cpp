// Splits each instruction of a function into its registers and all the rest. See `patterns` in _engine.pyi.
#include <nanobind/nanobind.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <map>
#include <unordered_map>

#include "bindings/classes.hpp"
#include "bindings/python.hpp"
#include "engine/printer.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace gpuasm {
namespace {

class Splitter {
 public:
  Splitter(const Engine& engine, bool by_effects, const Bits& ignored, nb::callable name)
      : printer_(engine), by_effects_(by_effects), ignored_(ignored), name_(name) {}

  // The index of the first instruction with the same pattern, and the registers.
  nb::tuple split(const uint8_t* code, size_t size, size_t index) {
    key_.clear();
    registers_.clear();
    rest_ = Bits::load(code, size) & ~ignored_;
    by_effects_ ? read_effects(code, size) : read_operands(code, size);
    append(rest_);
    append(size);
    nb::object registers = nb::steal(PyTuple_New(registers_.size()));
    if (!registers) throw nb::python_error();
    for (size_t n = 0; n < registers_.size(); ++n)
      PyTuple_SetItem(registers.ptr(), n, registers_[n].inc_ref().ptr());
    return nb::make_tuple(firsts_.try_emplace(key_, index).first->second, registers);
  }

 private:
  void read_effects(const uint8_t* code, size_t size) {
    const Form* form = printer_.decode<Printer::kNothing>(code, size, 0);
    if (!form || printer_.walk<Printer::kSpans>(*form, form->effects, Bits(printer_.word), 0)) return;
    for (const Span& span : printer_.spans) {
      if (span.node->kind != Kind::kAccess) continue;
      auto& access = span.node->as<Access>();
      if (span.value < 0 || span.value >= access.limit || !access.count) continue;
      key_ += access.access;
      add(access.file, span.value, std::min<int>(access.count, access.limit - span.value), access.field.mask);
    }
  }

  void read_operands(const uint8_t* code, size_t size) {
    if (!printer_.decode<Printer::kText | Printer::kSpans>(code, size, 0)) return;
    for (const Span& span : printer_.spans) {
      if (span.node->kind == Kind::kOperand) {
        key_ += span.node->as<Operand>().access;
        append(span.depth);
      } else if (span.node->kind == Kind::kRegister) {
        auto& named = span.node->as<Register>();
        add(named.file.printed, span.value, named.count, named.field.mask & ~kModes);
      }
    }
  }

  void add(std::string_view file, int64_t first, int count, const Bits& field) {
    rest_ = rest_ & ~field;
    key_ += file;
    append(count);
    append(field);
    for (int64_t number = first; number < first + count; ++number) {
      nb::object& known = names_[{number, file}];
      if (!known) known = name_(file, number);
      registers_.push_back(known);
    }
  }

  template <class T>
  void append(const T& part) {
    key_.append(reinterpret_cast<const char*>(&part), sizeof part);
  }

  Printer printer_;
  bool by_effects_;
  Bits ignored_;
  nb::callable name_;
  std::map<std::pair<int64_t, std::string_view>, nb::object> names_;
  std::unordered_map<std::string, size_t> firsts_;

  // Of the current instruction.
  Bits rest_;
  std::string key_;
  std::vector<nb::handle> registers_;
};

nb::list patterns(const Engine& engine, nb::handle object, const std::vector<size_t>& offsets,
                  bool by_effects, nb::int_ ignored, nb::callable name) {
  Buffer code(object, 0);
  if (!std::is_sorted(offsets.begin(), offsets.end()) || (!offsets.empty() && offsets.back() > code.size()))
    throw nb::value_error("the offsets are not of this code");
  Splitter splitter(engine, by_effects, as_bits(ignored), name);
  nb::list found;
  for (size_t index = 0; index + 1 < offsets.size(); ++index)
    found.append(splitter.split(code.bytes() + offsets[index], offsets[index + 1] - offsets[index], index));
  return found;
}

}  // namespace

void bind_patterns(nb::module_& module) {
  module.def("patterns", patterns, "engine"_a, "code"_a, "offsets"_a, "by_effects"_a, "ignored"_a, "name"_a);
}

}  // namespace gpuasm
