// The Python module gpuasm.program._flow. Its stub, _flow.pyi, documents it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "program/lexicon.hpp"
#include "bindings/python.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace gpuasm {
namespace {

nb::object as_int(const RegisterSet& set) {
  size_t used = set.limbs.size();
  while (used && !set.limbs[used - 1]) --used;
  auto bytes = reinterpret_cast<const unsigned char*>(set.limbs.data());
  PyObject* number =
      _PyLong_FromByteArray(bytes, used * sizeof(uint64_t), /*little_endian=*/1, /*is_signed=*/0);
  if (!number) throw nb::python_error();
  return nb::steal(number);
}

RegisterSet as_set(nb::handle mask) {
  RegisterSet set;
  auto bytes = nb::cast<nb::bytes>(mask.attr("to_bytes")(sizeof set.limbs, "little"));
  std::memcpy(set.limbs.data(), bytes.data(), sizeof set.limbs);
  return set;
}

// A form as Python describes it.
struct Operation {
  nb::object object;
  RegisterSet read, written;
  std::vector<std::pair<std::string, RegisterSet>> read_with;
};

struct Dictionary {
  Lexicon lexicon;
  nb::callable describe;
  std::unordered_map<int, Operation> operations = {};

  const Operation& operation(int form) {
    if (auto found = operations.find(form); found != operations.end()) return found->second;
    nb::object object = describe(form);
    Operation made{object, as_set(object.attr("read")), as_set(object.attr("written")), {}};
    for (nb::handle pair : object.attr("read_with")) {
      made.read_with.emplace_back(nb::cast<std::string>(pair[0]), as_set(pair[1]));
    }
    return operations[form] = std::move(made);
  }
};

// A kernel has very many of these, so they are kept out of the garbage collector's sight.
struct Word {
  std::shared_ptr<Dictionary> dictionary;
  size_t number;
  int form;
  nb::object operation, read, written, touched;
  std::vector<Lexicon::Use> uses = {};  // once asked for

  const Lexicon::Entry& entry() const { return dictionary->lexicon.entries()[number]; }

  std::string_view text() const {
    dictionary->lexicon.study(entry());
    return dictionary->lexicon.text();
  }

  nb::object operand(nb::args roles) {
    if (uses.empty()) dictionary->lexicon.study(entry()), uses = dictionary->lexicon.uses();
    RegisterSet found;
    for (nb::handle role : roles) {
      auto wanted = nb::cast<std::string_view>(role);
      for (const Lexicon::Use& use : uses) {
        if (use.role == wanted) found.add(use.registers);
      }
    }
    return as_int(found);
  }
};

nb::tuple split(Dictionary& dictionary, nb::handle object, int64_t address) {
  Lexicon::Split split = dictionary.lexicon.split(Buffer(object, address).view(), address);
  return nb::make_tuple(as_bytes(split.offsets), as_bytes(split.numbers), as_bytes(split.forms),
                        split.targets);
}

nb::list words(std::shared_ptr<Dictionary> dictionary, size_t first) {
  nb::list found;
  Lexicon& lexicon = dictionary->lexicon;
  for (size_t number = first; number < lexicon.entries().size(); ++number) {
    Lexicon::Entry entry = lexicon.entries()[number];
    int form = entry.form ? entry.form->number : -1;
    const Operation& operation = dictionary->operation(form);
    RegisterSet read = operation.read, written = operation.written;
    lexicon.study(entry);
    for (const Lexicon::Use& use : lexicon.uses()) {
      if (use.access.front() == 'r') read.add(use.registers);
      if (use.access.back() == 'w') written.add(use.registers);
    }
    for (auto& [text, registers] : operation.read_with) {
      if (lexicon.text().find(text) != text.npos) read.add(registers);
    }
    RegisterSet touched = read;
    touched.add(written);
    found.append(
        Word{dictionary, number, form, operation.object, as_int(read), as_int(written), as_int(touched)});
  }
  return found;
}

}  // namespace
}  // namespace gpuasm

NB_MODULE(_flow, module) {
  using namespace gpuasm;
  nb::set_leak_warnings(false);
  nb::module_::import_("gpuasm.isa._engine");
  nb::class_<Word>(module, "Word")
      .def_ro("form", &Word::form)
      .def_ro("operation", &Word::operation)
      .def_ro("read", &Word::read)
      .def_ro("written", &Word::written)
      .def_ro("touched", &Word::touched)
      .def_prop_ro("text", &Word::text)
      .def_prop_ro("immediate", [](const Word& word) { return word.entry().word.get(0, 16); })
      .def("operand", &Word::operand);
  nb::class_<Dictionary>(module, "Lexicon")
      .def(
          "__init__",
          [](Dictionary* dictionary, const Engine& engine, Lexicon::Files files, Lexicon::Names names,
             nb::callable describe) {
            new (dictionary) Dictionary{{engine, std::move(files), std::move(names)}, std::move(describe)};
          },
          "engine"_a, "files"_a, "names"_a, "describe"_a)
      .def("split", split, "code"_a, "address"_a = 0)
      .def("words", words, "first"_a = 0);
}
