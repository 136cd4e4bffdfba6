// Python's `Strings` and `SymbolTable`.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "source/session.hpp"

namespace gpuasm::source {
namespace {

// A table, and the reader that owns it.
struct TableHandle {
  nb::object reader;
  SymbolTable* table;

  Session& session() const { return *nb::inst_ptr<Session>(reader); }
  SymbolTable::Entry& entry(size_t index) const { return table->entries.at(index); }

  // From a name and its place, or None.
  SymbolTable::Label label(nb::handle reference) const {
    if (reference.is_none()) return {};
    return {session().find(nb::cast<nb::str>(reference[0])), {nb::cast<uint64_t>(reference[1])}};
  }
};

void describe_last(TableHandle& self, const nb::str& name, std::optional<uint32_t> name_offset, uint8_t info,
                   uint8_t other, nb::handle at, nb::handle end) {
  SymbolTable::Entry& entry = self.table->entries.back();
  if (std::string given = to_native(name); given != entry.key) entry.name = self.session().input.keep(given);
  entry.name_offset = name_offset;
  entry.info = info;
  entry.other = other;
  entry.at = self.label(at);
  entry.end = self.label(end);
}

nb::list rows(TableHandle& self) {
  nb::list found;
  for (const SymbolTable::Entry& each : self.table->entries) {
    found.append(nb::make_tuple(to_python(each.name), each.info >> 4, each.info & 15, each.other,
                                each.section, each.value, each.size, each.name_offset.value_or(0)));
  }
  return found;
}

size_t first_global(TableHandle& self) {
  size_t end = self.table->entries.size();
  while (self.entry(end - 1).info >> 4) --end;  // the null symbol is local
  return end;
}

// Whether adding the names at these offsets in turn to an empty table gives each its offset, and `contents`.
bool is_in_order(const nb::bytes& contents, const std::vector<uint32_t>& offsets) {
  Strings strings("");
  for (uint32_t offset : offsets) {
    const char* name = contents.c_str() + std::min<size_t>(offset, contents.size());
    if (strings.offset(name) != offset) return false;
  }
  return strings.data() == view(contents);
}

std::vector<size_t> not_found_again(const nb::bytes& contents, const std::vector<uint32_t>& offsets) {
  Strings strings(view(contents));
  std::vector<size_t> lost;
  for (size_t index = 0; index < offsets.size(); ++index) {
    if (strings.find(strings.name_at(offsets[index])) != offsets[index]) lost.push_back(index);
  }
  return lost;
}

}  // namespace

void bind_tables(nb::module_& module, nb::class_<Session>& reader) {
  const auto optional = nb::arg().none();
  const auto required = nb::arg();
  nb::class_<Strings>(module, "Strings")
      .def("__init__", [](Strings* self, const nb::bytes& listed) { new (self) Strings(view(listed)); })
      .def_prop_ro("data", [](Strings& self) { return to_bytes(self.data()); })
      .def(
          "offset",
          [](Strings& self, const nb::str& name, std::optional<uint32_t> wanted) {
            return self.offset(to_native(name), wanted);
          },
          required, optional)
      .def_static("is_in_order", is_in_order, nb::call_guard<nb::gil_scoped_release>())
      .def_static("not_found_again", not_found_again, nb::call_guard<nb::gil_scoped_release>());

  nb::class_<TableHandle>(module, "SymbolTable")
      .def("__len__", [](TableHandle& self) { return self.table->entries.size(); })
      .def("index_of",
           [](TableHandle& self, const nb::str& key) { return self.table->index_of(to_native(key)); })
      .def("name", [](TableHandle& self, size_t index) { return to_python(self.entry(index).name); })
      .def("add", [](TableHandle& self, const nb::str& key) { self.table->add(to_native(key)); })
      .def("describe_last", describe_last, required, optional, required, required, optional, optional)
      .def("learn", [](TableHandle& self, const nb::str& options) { self.table->learn(to_native(options)); })
      .def("set_place",
           [](TableHandle& self, size_t index, uint16_t section, uint64_t value) {
             self.entry(index).section = section;
             self.entry(index).value = value;
           })
      .def("set_size", [](TableHandle& self, size_t index, uint64_t size) { self.entry(index).size = size; })
      .def("value", [](TableHandle& self, size_t index) { return self.entry(index).value; })
      .def("reorder",
           [](TableHandle& self, const std::vector<uint32_t>& order) { self.table->reorder(order); })
      .def("assign_names", [](TableHandle& self, Strings& strings) { self.table->assign_names(strings); })
      .def("locate",
           [](TableHandle& self, const std::vector<std::pair<uint16_t, uint64_t>>& given) {
             std::vector<SymbolTable::Home> homes;
             for (auto [index, base] : given) homes.push_back({index, base});
             self.table->locate(homes);
           })
      .def("first_global", first_global)
      .def("rows", rows)
      .def("pack", [](TableHandle& self) { return to_bytes(self.table->pack()); });

  reader.def("allow_string_lists", [](Session& self) { self.has_string_lists = true; });
  reader.def("symbol_table", [](nb::pointer_and_handle<Session> self, int section) {
    Session& session = *self.p;
    auto found = session.symbol_tables.try_emplace(section, session.input, session.symbols, session.problems);
    return TableHandle{nb::borrow(self.h), &found.first->second};
  });
}

}  // namespace gpuasm::source
