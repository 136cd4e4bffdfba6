// The Python module gpuasm.analysis._flow. Its stub, _flow.pyi, documents it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "analysis/lexicon.hpp"
#include "bindings/python.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace gpuasm {
namespace {

// Makes sets into Python integers. Few sets are distinct, so each is made once.
class Masks {
 public:
  nb::object operator()(const RegisterSet& set) {
    nb::object& mask = made_[set];
    if (mask) return mask;
    size_t used = set.limbs.size();
    while (used && !set.limbs[used - 1]) --used;
    mask = from_bytes_(nb::bytes(set.limbs.data(), used * sizeof(uint64_t)), little_);
    return mask;
  }

 private:
  nb::object from_bytes_ = nb::int_(0).attr("from_bytes"), little_ = nb::str("little");
  std::unordered_map<RegisterSet, nb::object, RegisterSet::Hash> made_;
};

nb::tuple split(Lexicon& lexicon, nb::handle object, int64_t address) {
  Lexicon::Split split = lexicon.split(Buffer(object, address).view(), address);
  return nb::make_tuple(as_bytes(split.offsets), as_bytes(split.numbers), split.targets);
}

nb::list entries(Lexicon& lexicon, size_t first) {
  nb::list found;
  Masks masks;
  for (size_t number = first; number < lexicon.entries().size(); ++number) {
    const Lexicon::Entry& entry = lexicon.entries()[number];
    RegisterSet read, written;
    for (const Lexicon::Use& use : lexicon.uses(entry)) {
      if (use.access.find('r') != use.access.npos) read.add(use.registers);
      if (use.access.find('w') != use.access.npos) written.add(use.registers);
    }
    found.append(nb::make_tuple(entry.form ? entry.form->number : -1,
                                nb::bytes(entry.word.bytes(), entry.size), masks(read), masks(written)));
  }
  return found;
}

nb::list operands(Lexicon& lexicon, size_t number) {
  if (number >= lexicon.entries().size()) throw nb::index_error("no such entry");
  nb::list found;
  Masks masks;
  for (const Lexicon::Use& use : lexicon.uses(lexicon.entries()[number])) {
    found.append(nb::make_tuple(use.role, use.access, masks(use.registers)));
  }
  return found;
}

}  // namespace
}  // namespace gpuasm

NB_MODULE(_flow, module) {
  using namespace gpuasm;
  nb::set_leak_warnings(false);
  nb::module_::import_("gpuasm.isa._engine");
  nb::class_<Lexicon>(module, "Lexicon")
      .def(
          "__init__",
          [](Lexicon* lexicon, const Engine& engine, Lexicon::Files files, Lexicon::Names names,
             nb::int_ ignored) {
            new (lexicon) Lexicon(engine, std::move(files), std::move(names), as_bits(ignored));
          },
          "engine"_a, "files"_a, "names"_a = nb::dict(), "ignored"_a = 0)
      .def("split", split, "code"_a, "address"_a = 0)
      .def("entries", entries, "first"_a = 0)
      .def("operands", operands, "number"_a);
}
