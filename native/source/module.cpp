// The Python module gpuasm.source._reader. Its stub, _reader.pyi, and gpuasm.source.assembler document it.
#include <nanobind/nanobind.h>

#include <utility>

#include "source/reader.hpp"

namespace nb = nanobind;

namespace gpuasm::source {
namespace {

// Names are bytes, which need not be UTF-8, so text crosses with surrogate escapes.
nb::str to_python(std::string_view text) {
  PyObject* object = PyUnicode_DecodeUTF8(text.data(), text.size(), "surrogateescape");
  return object ? nb::steal<nb::str>(object) : throw nb::python_error();
}

nb::list to_python(const std::vector<BranchEnds>& branches) {
  nb::list rows;
  for (auto [section, offset, target_section, target] : branches)
    rows.append(nb::make_tuple(section, offset, target_section, target));
  return rows;
}

std::string to_native(const nb::str& text) {
  PyObject* object = PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape");
  nb::bytes bytes = object ? nb::steal<nb::bytes>(object) : throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

std::string_view view(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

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
    SymbolId base = value.plus == id ? kNone : value.plus != kNone ? value.plus : value.minus;
    return nb::make_tuple(name_of(id), value.is_number() ? "constant" : "undefined", -1, value.addend,
                          name_of(base), symbol.place.bits);
  }
};

// A directive for Python, which may keep it after the reader has moved on.
struct Statement : Cursor {
  Statement(nb::object reader, const Cursor& cursor) : reader(std::move(reader)), storage(cursor.text) {
    text = storage, place = cursor.place;
    std::string quoted;
    std::string folded(name(quoted));
    std::transform(folded.begin(), folded.end(), folded.begin(), lower);
    directive = to_python(folded), directive_place = last();
  }
  Statement(const Statement&) = delete;

  Session& session() const { return *nb::inst_ptr<Session>(reader); }

  nb::object reader;
  std::string storage;
  nb::str directive;
  Place directive_place;
};

// Reads up to a directive for Python. It becomes an instance of `type`, a subclass of `Statement`.
nb::object run(nb::pointer_and_handle<Session> self, nb::type_object type) {
  Cursor directive;
  {
    // A table is one directive after another, and getting the GIL back may take longer than reading one.
    std::optional<nb::gil_scoped_release> released;
    if (!self.p->is_reserved_next()) released.emplace();
    if (!self.p->run(directive)) return released.reset(), nb::none();
  }
  nb::object statement = nb::inst_alloc(type);
  new (nb::inst_ptr<Statement>(statement)) Statement(nb::borrow(self.h), directive);
  nb::inst_mark_ready(statement);
  return statement;
}

nb::int_ read_integer(Statement& statement, const nb::int_& low, const nb::int_& high) {
  const int64_t bits = statement.session().expressions.integer(statement);
  const bool is_unsigned = bits < 0 && low >= nb::int_(0) && high > nb::int_(INT64_MAX);
  nb::int_ value = is_unsigned ? nb::int_(uint64_t(bits)) : nb::int_(bits);
  if (value < low || value > high) {
    nb::str message = nb::str("{} is out of range; {} takes {} to {}");
    statement.fail_last(to_native(message.format(value, statement.directive, low, high)));
  }
  return value;
}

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

nb::object assemble_plain(const Engine& engine, const nb::bytes& text, int64_t address,
                          bool may_need_padding) {
  constexpr size_t kWorthReleasing = 4096;  // bytes of source
  Reader reader;
  bool is_plain = false;
  {
    std::optional<nb::gil_scoped_release> released;
    if (text.size() > kWorthReleasing) released.emplace();
    reader.instructions.set_engine(engine);
    reader.output.sections.emplace_back().address = address;
    reader.output.current_index = 0;
    reader.problems.stop_at_first();
    reader.problems.manner = Manner::kLenient;
    try {
      reader.input.open_file(view(text), "", {});
      if (Cursor directive; !reader.run(directive)) {
        bool needs_python = may_need_padding && !(reader.instructions.waiting_branches().empty() &&
                                                  reader.addresses.moved_branches().empty());
        reader.resolve();
        is_plain = !needs_python && reader.problems.all().empty() && reader.fixups.unresolved.empty();
      }
    } catch (const SourceError&) {
      is_plain = false;
    }
  }
  return is_plain ? nb::object(to_bytes(reader.output.sections[0].bytes)) : nb::none();
}

void bind_statement(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<Statement>(module, "Statement")
      .def_ro("name", &Statement::directive)
      .def_prop_ro("place", [](Statement& self) { return self.directive_place.bits; })
      .def_prop_ro("last", [](Statement& self) { return self.last().bits; })
      .def("at_end", [](Statement& self) { return self.at_end(); })
      .def("peek", [](Statement& self) { return self.skip_space(), to_python(self.text.substr(self.at, 1)); })
      .def("accept", [](Statement& self, const char* token) { return self.accept(std::string_view(token)); })
      .def("expect", [](Statement& self, const char* token) { self.expect(token); })
      .def("finish", [](Statement& self) { self.finish(); })
      .def("symbol",
           [](Statement& self) {
             std::string storage;
             return to_python(self.name(storage));
           })
      .def("word", [](Statement& self) { return to_python(self.word()); })
      .def("string", [](Statement& self) { return to_bytes(self.string()); })
      .def("rest", [](Statement& self) { return to_python(self.rest()); })
      .def("unread", [](Statement& self) { return to_python(self.text.substr(self.at)); })
      .def("integer", read_integer, "low"_a = INT64_MIN, "high"_a = UINT64_MAX)
      .def("store_expression", [](Statement& self) {
        Session& session = self.session();
        Term term = session.expressions.parse(self);
        session.symbols.list_used(term, self.last());
        return session.symbols.store(term, self.last());
      });
}

void bind_reading(nb::class_<Session>& reader) {
  reader.def(nb::init<>())
      .def("set_manner", [](Session& self, int manner) { self.problems.manner = Manner(manner); })
      .def("insert_after",
           [](Session& self, int section, Ordinal ordinal, const nb::bytes& code) {
             self.output.insert_after(section, ordinal, view(code));
           })
      .def("set_engine", [](Session& self, const Engine& engine) { self.instructions.set_engine(engine); })
      .def("reserve_directive",
           [](Session& self, const nb::str& name) { self.reserve_directive(to_native(name)); })
      .def("insert_before",
           [](Session& self, int section, Ordinal ordinal, const nb::bytes& code) {
             self.output.insert_before(section, ordinal, view(code));
           })
      .def("assume",
           [](Session& self, const nb::list& sizes) {
             self.data.assumptions.emplace();
             for (nb::handle size : sizes) self.data.assumptions->push_back(nb::cast<int64_t>(size));
           })
      .def("charged_statements", [](Session& self) { return self.input.charged_statements(); })
      .def("start_charged", [](Session& self, size_t statements) { self.input.start_charged(statements); })
      .def("keep_listing", [](Session& self) { self.listing.emplace(); })
      .def("open",
           [](Session& self, const nb::bytes& text, const nb::str& name, uint64_t included_at) {
             self.files.push_back(text);
             self.input.open_file(view(text), self.input.keep(to_native(name)), {included_at});
           })
      .def("run", run)
      .def("raw_block",
           [](Session& self, const nb::str& end, uint64_t opened_at) {
             std::string name = to_native(end);
             Body body = self.input.raw_block(name, {opened_at});
             self.input.charge_statements(body.text.size(), {opened_at});
             self.note("block", body.text), self.note("directive", name);
             return nb::make_tuple(to_bytes(body.text), body.place.bits);
           })
      .def("known_names", [](Session& self) {
        nb::list names;
        for (const auto& some : {directive_names(), self.macros.names()}) {
          for (std::string_view name : some) names.append(to_python(name));
        }
        return names;
      });
}

void bind_sections(nb::class_<Session>& reader) {
  reader
      .def("add_section",
           [](Session& self, bool has_bytes) {
             self.output.sections.emplace_back().has_bytes = has_bytes;
             return self.output.sections.size() - 1;
           })
      .def("switch_section",
           [](Session& self, size_t index) { self.section(index), self.output.current_index = index; })
      .def("set_padding", [](Session& self, size_t index,
                             const nb::bytes& pattern) { self.section(index).padding = view(pattern); })
      .def("set_address",
           [](Session& self, size_t index, int64_t address, bool is_apart) {
             self.section(index).address = address, self.section(index).is_apart = is_apart;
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
             self.names.files.at(file);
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

void bind_results(nb::class_<Session>& reader) {
  reader
      .def("resolve",
           [](Session& self) {
             static constexpr const char* kKinds[] = {"data", "operand", "target"};
             {
               nb::gil_scoped_release released;
               self.resolve();
             }
             nb::list rows;
             for (const Unresolved& field : std::exchange(self.fixups.unresolved, {})) {
               rows.append(nb::make_tuple(field.section, field.offset, field.start, field.width,
                                          kKinds[field.kind], self.describe(field.value), field.is_sum,
                                          field.place.bits));
             }
             return rows;
           })
      .def("waiting_branches", [](Session& self) { return to_python(self.instructions.waiting_branches()); })
      .def("moved_branches", [](Session& self) { return to_python(self.addresses.moved_branches()); })
      .def("label_uses",
           [](Session& self, nb::bytes is_wanted) {
             nb::list rows;
             for (const Unresolved& field : self.fixups.addressed) {
               if (!view(is_wanted).at(field.section)) continue;
               const Relocatable& value = field.value;
               const Symbol& label = self.symbols[value.plus];
               rows.append(nb::make_tuple(field.section, to_python(label.name), label.section,
                                          value.minus == kNone ? -1 : self.symbols[value.minus].section,
                                          to_python(self.symbols.specifier_name(value.specifier)),
                                          field.place.bits));
             }
             return rows;
           })
      .def("forwards",
           [](Session& self) {
             nb::list rows;
             for (const Forward& each : self.data.forwards) {
               rows.append(
                   nb::make_tuple(self.symbols.store(each.term, each.place), each.place.bits, each.assumed));
             }
             return rows;
           })
      .def("listing",
           [](Session& self, size_t start, size_t end) {
             nb::list rows;
             for (size_t index = start; self.listing && index < std::min(end, self.listing->size());
                  ++index) {
               const Listed& row = (*self.listing)[index];
               rows.append(nb::make_tuple(row.kind, to_python(row.text), row.section, row.offset, row.size));
             }
             return rows;
           })
      .def("symbol_count", [](Session& self) { return self.symbols.listed().size(); })
      .def(
          "report",
          [](Session& self, uint64_t place, const nb::str& message, bool is_error, uint64_t declared) {
            self.problems.add({{place}, to_native(message), is_error, {}, {}, {declared}});
          },
          nb::arg(), nb::arg(), nb::arg(), nb::arg() = 0)
      .def("refuse", [](Session& self, uint64_t place,
                        const nb::str& message) { self.problems.refuse({place}, to_native(message)); })
      .def("has_stopped", [](Session& self) { return self.problems.stopped(); })
      .def("problems",
           [](Session& self) {
             nb::list rows;
             for (const Problem& problem : self.problems.all()) {
               nb::object failure =
                   problem.failure ? nb::cast(*problem.failure, nb::rv_policy::copy) : nb::none();
               rows.append(nb::make_tuple(problem.place.bits, to_python(problem.message), problem.is_error,
                                          failure, to_python(problem.evaluated), problem.declared.bits));
             }
             return rows;
           })
      .def("written_at",
           [](Session& self, uint64_t place) {
             Location at = self.input.locate(self.input.outside_expansions({place}));
             return nb::make_tuple(to_python(at.file), at.number);
           })
      .def("locate", [](Session& self, uint64_t place) {
        Location at = self.input.locate({place});
        return nb::make_tuple(to_python(at.file), at.number, to_bytes(at.line), at.column,
                              Place{place}.length(), at.parent.bits, to_python(at.cause));
      });
}

void bind_error(nb::module_& module) {
  nb::object type = nb::steal(PyErr_NewException("gpuasm.source._reader.SourceError", nullptr, nullptr));
  module.attr("SourceError") = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const SourceError& error) {
          PyErr_SetObject(static_cast<PyObject*>(python_type),
                          nb::make_tuple(error.place.bits, to_python(error.message)).ptr());
        }
      },
      type.release().ptr());
}

}  // namespace
}  // namespace gpuasm::source

NB_MODULE(_reader, module) {
  using namespace gpuasm::source;
  nb::module_::import_("gpuasm.isa._engine");
  bind_error(module);
  bind_statement(module);
  nb::class_<Session> reader(module, "Reader");
  bind_reading(reader);
  bind_sections(reader);
  bind_symbols(reader);
  bind_names(reader);
  bind_results(reader);
  module.def("assemble_plain", assemble_plain);
}
