// The methods of Python's `Reader` that fill and query sections, symbols and names.
#include "source/session.hpp"

namespace gpuasm::source {
namespace {

// The ordinal, offset and place of the last line that starts at or before `offset`; or None.
nb::object line_at(const Section& section, size_t offset) {
  auto last_of = [&](const Lines& lines) {
    return std::upper_bound(lines.offsets.begin(), lines.offsets.end(), offset) - lines.offsets.begin() - 1;
  };
  const Lines &code = section.instructions, &data = section.data;
  Ordinal instruction = last_of(code), datum = last_of(data);
  if (offset >= section.size() || (instruction < 0 && datum < 0)) return nb::none();
  // Data that starts where an instruction does is empty.
  if (datum < 0 || (instruction >= 0 && code.offsets[instruction] >= data.offsets[datum]))
    return nb::make_tuple(instruction, code.offsets[instruction], code.places[instruction].bits);
  return nb::make_tuple(-1 - datum, data.offsets[datum], data.places[datum].bits);
}

}  // namespace

void bind_sections(nb::class_<Session>& reader) {
  reader
      .def("add_section",
           [](Session& self, bool has_bytes) {
             self.output.sections.emplace_back().has_bytes = has_bytes;
             return self.output.sections.size() - 1;
           })
      .def("switch_section",
           [](Session& self, size_t index) {
             self.section(index);  // throws if there is none
             self.output.current_index = index;
           })
      .def("set_padding", [](Session& self, size_t index,
                             const nb::bytes& pattern) { self.section(index).padding = view(pattern); })
      .def("set_group",
           [](Session& self, size_t index, uint32_t group) { self.section(index).group = group; })
      .def("set_address",
           [](Session& self, size_t index, int64_t address, bool is_apart) {
             self.section(index).address = address;
             self.section(index).is_apart = is_apart;
             self.symbols.addresses_changed();
           })
      .def("section_size", [](Session& self, size_t index) { return self.section(index).size(); })
      .def("section_alignment", [](Session& self, size_t index) { return self.section(index).alignment; })
      .def("section_bytes",
           [](Session& self, size_t index, size_t offset, size_t size) {
             return to_bytes(std::string_view(self.section(index).bytes).substr(offset, size));
           })
      .def("instruction_count",
           [](Session& self, size_t index) { return self.section(index).instructions.size(); })
      .def("instructions",
           [](Session& self, size_t index) {
             const Section& section = self.section(index);
             return nb::make_tuple(to_bytes(section.instructions.offsets), to_bytes(section.prefixed),
                                   to_bytes(section.instructions.places));
           })
      .def("prefixed", [](Session& self, size_t index) { return to_bytes(self.section(index).prefixed); })
      .def("annotated", [](Session& self, size_t index) { return to_bytes(self.section(index).annotated); })
      .def("line_at",
           [](Session& self, size_t index, size_t offset) { return line_at(self.section(index), offset); })
      .def("patch",
           [](Session& self, size_t index, size_t offset, const nb::bytes& data) {
             std::string& bytes = self.section(index).bytes;
             if (offset > bytes.size() || data.size() > bytes.size() - offset)
               throw nb::index_error("past the section's end");
             view(data).copy(&bytes[offset], data.size());
           })
      .def("emit",
           [](Session& self, const nb::bytes& data, uint64_t place) {
             self.output.start_data({place});
             self.output.append(view(data), {place});
           })
      .def("emit_zeros",
           [](Session& self, uint64_t count, uint64_t place) { self.output.fill(count, {"", 1}, {place}); })
      .def("emit_expression",
           [](Session& self, NodeId node, size_t size, uint64_t place) {
             if (size < 1 || size > 8) throw nb::value_error("an integer has 1 to 8 bytes");
             self.fixups.append_integer(self.symbols.load(node), size, {place});
           })
      .def("align", [](Session& self, uint64_t alignment, uint64_t place) {
        self.output.align(alignment, "", alignment, {place});
      });
}

void bind_symbols(nb::class_<Session>& reader) {
  reader
      .def("define_label", [](Session& self, const nb::str& name,
                              uint64_t place) { self.symbols.define_label(self.find(name), {place}); })
      .def("define_constant",
           [](Session& self, const nb::str& name, int64_t value, bool is_listed) {
             self.symbols.assign(self.find(name), {kNone, value}, {}, is_listed);
           })
      .def("define_function",
           [](Session& self, const nb::str& name, const nb::list& parameters, const nb::str& body) {
             Function& function = self.expressions.functions[to_native(name)] = {{}, to_native(body)};
             for (nb::handle parameter : parameters)
               function.parameters.push_back(to_native(nb::str(parameter)));
           })
      .def("count_registers",
           [](Session& self, const nb::str& file, const nb::str& name) {
             self.instructions.count_registers(to_native(file), self.find(name));
           })
      .def("declare",
           [](Session& self, const nb::str& name, bool is_preemptible, uint64_t place) {
             SymbolId id = self.find(name);
             self.symbols.list(id, {place});
             self.symbols[id].is_preemptible |= is_preemptible;
           })
      .def("symbol", [](Session& self, const nb::str& name) { return self.describe(self.find(name)); })
      .def("symbols",
           [](Session& self, bool with_temporary) {
             nb::list rows;
             for (SymbolId id : self.symbols.listed()) {
               if (with_temporary || !starts_with(self.symbols[id].name, ".L"))
                 rows.append(self.describe(id));
             }
             return rows;
           })
      .def("evaluate", [](Session& self, NodeId node, uint64_t place) {
        Relocatable value = self.symbols.evaluate(self.symbols.load(node), {place});
        self.symbols.require_relocatable(value, {place});
        return self.describe(self.symbols.placed(value));
      });
}

void bind_names(nb::class_<Session>& reader) {
  reader
      .def("add_register_file",
           [](Session& self, const nb::str& prefix, int size, int step, int lowest) {
             self.names.files.push_back({to_native(prefix), size, step, lowest});
           })
      .def("name_registers",
           [](Session& self, const nb::str& name, int id, uint64_t place, size_t file, int length, int unit,
              bool is_array, int pinned) {
             self.names.files.at(file);  // throws if there is none
             self.names.declared[to_native(name)] = {id,     {place}, {},       int(file),
                                                     length, unit,    is_array, pinned};
           })
      .def("name_operand",
           [](Session& self, const nb::str& name, int id, uint64_t place, const nb::str& text) {
             self.names.declared[to_native(name)] = {id, {place}, to_native(text)};
           })
      .def("add_stand_in",
           [](Session& self, const nb::str& name, int number, int first, int count, bool is_element) {
             self.names.stand_ins.push_back({to_native(name), number, first, count, is_element});
           })
      .def("forget_name",
           [](Session& self, const nb::str& name) { self.names.declared.erase(to_native(name)); })
      .def("imply_descriptor",
           [](Session& self, const nb::str& name, const nb::list& mnemonics, bool is_hidden) {
             self.names.descriptor = {to_native(name), {}, is_hidden};
             for (nb::handle each : mnemonics)
               self.names.descriptor.mnemonics.push_back(to_native(nb::str(each)));
           })
      .def("imply_carries", [](Session& self) { self.names.implies_carries = true; })
      .def("forget_symbol", [](Session& self, const nb::str& name) { self.symbols.forget(to_native(name)); })
      .def("is_defined",
           [](Session& self, const nb::str& name) { return self.symbols.is_defined(to_native(name)); })
      .def("name_uses",
           [](Session& self, size_t from) {
             const std::vector<NameUse>& uses = self.names.uses;
             from = std::min(from, uses.size());
             return nb::bytes(uses.data() + from, (uses.size() - from) * sizeof(NameUse));
           })
      .def("allocate_names", [](Session& self, const nb::bytes& rows) {
        self.names.allocated.resize(rows.size() / sizeof(NameUse));
        view(rows).copy(reinterpret_cast<char*>(self.names.allocated.data()),
                        self.names.allocated.size() * sizeof(NameUse));
      });
}

}  // namespace gpuasm::source
