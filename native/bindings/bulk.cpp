// Makes Python objects by the thousand, with no Python code run for each.
#include <vector>

#include "bindings/classes.hpp"
#include "bindings/objects.hpp"
#include "bindings/python.hpp"

namespace nb = nanobind;

namespace gpuasm {
namespace {

// `is_acyclic` promises that nothing which the objects refer to leads back to them. The garbage collector
// then leaves them out: its passes over them would cost more than making them does.
nb::list make_each(nb::type_object cls, size_t count, bool is_acyclic, nb::kwargs slots) {
  struct Slot {
    nb::object descriptor;
    nb::handle value;
  };
  std::vector<Slot> own, shared;
  for (auto [name, value] : slots) {
    Slot slot{cls.attr(name), value};
    bool is_list = PyList_Check(value.ptr());
    if (is_list && nb::len(value) != count) throw nb::value_error("a list must have a value for each object");
    (is_list ? own : shared).push_back(std::move(slot));
  }
  NoCollection paused;
  nb::list objects;
  for (size_t i = 0; i < count; ++i) {
    nb::object made = allocate(cls);
    for (const Slot& slot : shared) fill(made, slot.descriptor, slot.value);
    for (const Slot& slot : own) fill(made, slot.descriptor, PyList_GetItem(slot.value.ptr(), i));
    if (is_acyclic) PyObject_GC_UnTrack(made.ptr());
    objects.append(made);
  }
  return objects;
}

// Takes the promise of `is_acyclic` back.
void track(nb::iterable objects) {
  for (nb::handle object : objects) {
    bool can_be_tracked = PyType_IS_GC(Py_TYPE(object.ptr()));
    if (can_be_tracked && !PyObject_GC_IsTracked(object.ptr())) PyObject_GC_Track(object.ptr());
  }
}

nb::tuple split(nb::handle object, int64_t address, nb::handle offset_array) {
  Buffer code(object, address), buffer(offset_array, 0);
  nb::list codes, addresses;
  uint32_t ends[2];
  for (size_t at = 0; at + sizeof ends <= buffer.size(); at += sizeof(uint32_t)) {
    std::memcpy(ends, buffer.bytes() + at, sizeof ends);
    std::string_view item = code.view().substr(ends[0], ends[1] - ends[0]);
    codes.append(nb::bytes(item.data(), item.size()));
    addresses.append(nb::int_(address + ends[0]));
  }
  return nb::make_tuple(codes, addresses);
}

}  // namespace

void bind_bulk(nb::module_& module) {
  using namespace nb::literals;
  module.def("make_each", make_each, "cls"_a, "count"_a, "is_acyclic"_a = false, "slots"_a);
  module.def("track", track);
  module.def("split", split);
}

}  // namespace gpuasm
