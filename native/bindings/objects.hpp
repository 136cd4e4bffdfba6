// Makes the dataclasses of gpuasm.isa.operands from records.
#pragma once

#include <nanobind/nanobind.h>

#include "engine/records.hpp"

namespace gpuasm {

// Imports the classes. It may let other threads run, so it comes before any decoding.
void load_operand_classes();

nanobind::object make_operand(const Record& record, nanobind::handle role);

// For a table's text, which is ASCII.
inline nanobind::object as_word(std::string_view text) { return nanobind::str(text.data(), text.size()); }

// A tuple of `count` objects, each from `make(index)`.
template <class Make>
nanobind::object make_tuple_of(size_t count, Make make) {
  nanobind::object tuple = nanobind::steal(PyTuple_New(count));
  if (!tuple) throw nanobind::python_error();
  for (size_t i = 0; i < count; ++i) PyTuple_SET_ITEM(tuple.ptr(), i, make(i).release().ptr());
  return tuple;
}

}  // namespace gpuasm
