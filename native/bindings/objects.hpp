// Makes the dataclasses of gpuasm.isa.operands from records.
#pragma once

#include <nanobind/nanobind.h>

#include "engine/records.hpp"

namespace gpuasm {

// Pauses the garbage collector. A collection could run Python code, and so let another thread change what is
// being read.
class NoCollection {
 public:
  NoCollection() : was_enabled_(PyGC_Disable()) {}
  ~NoCollection() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  bool was_enabled_;
};

// An object of a class with slots, which are still empty. Filling them is far quicker than its `__init__`.
inline nanobind::object allocate(nanobind::handle cls) {
  auto* type = reinterpret_cast<PyTypeObject*>(cls.ptr());
  nanobind::object made = nanobind::steal(PyType_GenericAlloc(type, 0));
  if (!made) throw nanobind::python_error();
  return made;
}

// `slot` is the class's attribute of that name.
inline void fill(nanobind::handle object, nanobind::handle slot, nanobind::handle value) {
  static const auto set =
      reinterpret_cast<descrsetfunc>(PyType_GetSlot(&PyMemberDescr_Type, Py_tp_descr_set));
  if (!Py_IS_TYPE(slot.ptr(), &PyMemberDescr_Type)) throw nanobind::type_error("that is no slot");
  if (set(slot.ptr(), object.ptr(), value.ptr())) throw nanobind::python_error();
}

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
  for (size_t i = 0; i < count; ++i) PyTuple_SetItem(tuple.ptr(), i, make(i).release().ptr());
  return tuple;
}

}  // namespace gpuasm
