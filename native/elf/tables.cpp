// The Python module gpuasm.elf._tables. Its stub, _tables.pyi, documents it. A module of a library has
// thousands of sections and symbols, whose mangled names add up to megabytes.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>

#include <cstdint>
#include <string_view>

#include "bindings/python.hpp"

namespace nb = nanobind;

namespace gpuasm {
namespace {

struct SectionHeader {
  uint32_t name, type;
  uint64_t flags, address, offset, size;
  uint32_t link, info;
  uint64_t align, entry_size;
};

struct SymbolEntry {
  uint32_t name;
  uint8_t info, other;
  uint16_t section;
  uint64_t value, size;
};

constexpr uint16_t kFirstReservedSection = 0xFF00;

// Reads names from a string table, as long as they take no more than `budget` bytes in all.
class Names {
 public:
  Names(const nb::bytes& strings, size_t budget)
      : strings_(strings.c_str(), strings.size()), budget_(budget) {}

  // `row` is that of the name's user, for the error.
  nb::object at(size_t start, size_t row) {
    const size_t end = strings_.empty() && !start ? 0 : strings_.find('\0', start);
    if (end == strings_.npos) refuse(row, start, "lies outside its string table");
    if (end - start > budget_) refuse(row, start, "overlaps too many others");
    budget_ -= end - start;
    PyObject* name = PyUnicode_DecodeUTF8(strings_.data() + start, end - start, "surrogateescape");
    return name ? nb::steal(name) : throw nb::python_error();
  }

 private:
  [[noreturn]] static void refuse(size_t row, size_t start, const char* problem) {
    PyErr_SetObject(PyExc_ValueError, nb::make_tuple(row, start, problem).ptr());
    throw nb::python_error();
  }

  const std::string_view strings_;
  size_t budget_;
};

// Calls `visit` with the number and the contents of each whole row.
template <class Row, class Visit>
void for_each_row(nb::handle table, Visit visit) {
  Buffer rows(table, 0);
  for (size_t number = 0; number < rows.size() / sizeof(Row); ++number) {
    Row row;
    std::memcpy(&row, rows.bytes() + number * sizeof row, sizeof row);
    visit(number, row);
  }
}

nb::list sections(nb::handle table, const std::optional<nb::bytes>& strings, size_t budget,
                  nb::type_object cls) {
  Names names(strings.value_or(nb::bytes("")), budget);
  nb::list found;
  for_each_row<SectionHeader>(table, [&](size_t number, const SectionHeader& row) {
    nb::object name = strings ? names.at(row.name, number) : nb::str("");
    found.append(named_tuple(cls, name, row.type, row.flags, row.address, row.offset, row.size, row.link,
                             row.info, row.align, row.entry_size, row.name, 0));
  });
  return found;
}

nb::list symbols(nb::handle table, const nb::bytes& strings, size_t budget, nb::type_object cls,
                 bool in_sections) {
  Names names(strings, budget);
  nb::list found;
  for_each_row<SymbolEntry>(table, [&](size_t number, const SymbolEntry& row) {
    if (in_sections && (!row.section || row.section >= kFirstReservedSection)) return;
    found.append(named_tuple(cls, names.at(row.name, number), row.info >> 4, row.info & 15, row.other,
                             row.section, row.value, row.size, row.name));
  });
  return found;
}

uint32_t gnu_hash(nb::bytes name) {
  uint32_t hash = 5381;
  for (uint8_t byte : std::string_view(name.c_str(), name.size())) hash = hash * 33 + byte;
  return hash;
}

uint32_t sysv_hash(nb::bytes name) {
  uint32_t hash = 0;
  for (uint8_t byte : std::string_view(name.c_str(), name.size())) {
    hash = (hash << 4) + byte;
    hash = (hash ^ (hash >> 24 & 0xF0)) & 0x0FFFFFFF;
  }
  return hash;
}

}  // namespace
}  // namespace gpuasm

NB_MODULE(_tables, module) {
  using namespace nb::literals;
  module.def("sections", gpuasm::sections, "table"_a, "strings"_a.none(), "budget"_a, "cls"_a);
  module.def("symbols", gpuasm::symbols);
  module.def("gnu_hash", gpuasm::gnu_hash);
  module.def("sysv_hash", gpuasm::sysv_hash);
}
