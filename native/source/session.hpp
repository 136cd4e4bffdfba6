// The reader as Python holds it, and how text and bytes cross between the two.
#pragma once

#include <nanobind/nanobind.h>

#include "source/reader.hpp"

namespace nb = nanobind;

namespace gpuasm::source {

// Names are bytes, which need not be UTF-8, so text crosses with surrogate escapes.
inline nb::str to_python(std::string_view text) {
  PyObject* object = PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape");
  if (!object) throw nb::python_error();
  return nb::steal<nb::str>(object);
}

inline std::string to_native(const nb::str& text) {
  PyObject* object = PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape");
  if (!object) throw nb::python_error();
  nb::bytes bytes = nb::steal<nb::bytes>(object);
  return {bytes.c_str(), bytes.size()};
}

inline std::string_view view(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

template <class Items>
nb::bytes to_bytes(const Items& items) {
  return nb::bytes(items.data(), items.size() * sizeof(items[0]));
}

struct Files {
  std::vector<nb::bytes> files;
};

// A reader with the files that it points into. They come first, so that they outlast its threads.
struct Session : Files, Reader {
  Section& section(size_t index) { return output.sections.at(index); }
  SymbolId find(const nb::str& name) { return symbols.find(to_native(name), {}); }
  nb::str name_of(SymbolId id) { return to_python(id == kNone ? "" : symbols[id].name); }

  nb::tuple describe(const Relocatable& value) {
    return nb::make_tuple(value.addend, name_of(value.plus), name_of(value.minus),
                          to_python(symbols.specifier_name(value.specifier)));
  }

  nb::tuple describe(SymbolId id) {
    Relocatable value{0, id};
    try {
      if (symbols[id].kind == Symbol::kVariable)
        value = symbols.evaluate(symbols.reference(id, {}), symbols[id].place);
    } catch (const SourceError& error) {
      problems.error(error.place, error.message);
      value = {};
    }
    const Symbol& symbol = symbols[id];
    if (symbol.section != kNone) {
      SymbolId base = symbol.kind == Symbol::kVariable ? symbol.base : kNone;
      return nb::make_tuple(name_of(id), "label", symbol.section, symbol.offset, name_of(base),
                            symbol.place.bits);
    }
    value = symbols.placed(value);
    SymbolId base = value.plus != kNone ? value.plus : value.minus;
    if (value.plus == id) base = kNone;
    return nb::make_tuple(name_of(id), value.is_number() ? "constant" : "undefined", -1, value.addend,
                          name_of(base), symbol.place.bits);
  }
};

// These add the methods of Python's `Reader`, in the files bind_*.cpp.
void bind_sections(nb::class_<Session>& reader);
void bind_symbols(nb::class_<Session>& reader);
void bind_names(nb::class_<Session>& reader);
void bind_results(nb::class_<Session>& reader);
void bind_tables(nb::module_& module, nb::class_<Session>& reader);

}  // namespace gpuasm::source
