// The Python module gpuasm.source._reader. Its stub, _reader.pyi, and gpuasm.source.assembler document it.
#include <utility>

#include "source/session.hpp"

namespace gpuasm::source {
namespace {

// A directive for Python, which may keep it after the reader has moved on.
struct Statement : Cursor {
  Statement(nb::object reader, const Cursor& cursor, size_t offset)
      : reader(std::move(reader)), storage(cursor.text), offset(offset) {
    text = storage;
    place = cursor.place;
    std::string quoted;
    std::string folded(name(quoted));
    std::transform(folded.begin(), folded.end(), folded.begin(), lower);
    directive = to_python(folded);
    directive_place = last();
  }
  Statement(const Statement&) = delete;

  Session& session() const { return *nb::inst_ptr<Session>(reader); }

  nb::object reader;
  std::string storage;
  size_t offset;
  nb::str directive;
  Place directive_place;
};

// Reads up to a directive for Python, unless one is waiting. False at the end of the source.
bool find_directive(Session& session) {
  if (!session.postponed.empty()) return true;
  // A table is one directive after another, and getting the GIL back may take longer than reading one.
  std::optional<nb::gil_scoped_release> released;
  if (Cursor directive; session.run(directive, [&] { released.emplace(); })) {
    const int section = session.output.current_index;
    session.postponed.push_back({directive, section < 0 ? 0 : session.section(section).size()});
  }
  return !session.postponed.empty();
}

// The next directive for Python, as an instance of `type`, a subclass of `Statement`.
nb::object run(nb::pointer_and_handle<Session> self, nb::type_object type) {
  if (!find_directive(*self.p)) return nb::none();
  const Postponed next = self.p->postponed.front();
  self.p->postponed.pop_front();
  nb::object statement = nb::inst_alloc(type);
  new (nb::inst_ptr<Statement>(statement)) Statement(nb::borrow(self.h), next.statement, next.offset);
  nb::inst_mark_ready(statement);
  return statement;
}

void read_fields(Session& self, const char* end, nb::dict values, nb::dict places) {
  for (; find_directive(self); self.postponed.pop_front()) {
    Cursor cursor{self.postponed.front().statement.text, self.postponed.front().statement.place};
    const std::string_view directive = cursor.bare_name();
    const Place place = cursor.last();
    const std::optional<int64_t> value = cursor.numeral();
    const bool is_folded =
        std::all_of(directive.begin(), directive.end(), [](char c) { return c == lower(c); });
    if (!value || !cursor.at_end() || !is_folded || directive == end || self.is_reserved(directive)) return;
    const nb::str name = to_python(directive.substr(1));
    if (values.contains(name)) return;
    values[name] = *value;
    places[name] = place.bits;
  }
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
      .def_ro("offset", &Statement::offset)
      .def_prop_ro("place", [](Statement& self) { return self.directive_place.bits; })
      .def_prop_ro("last", [](Statement& self) { return self.last().bits; })
      .def("at_end", [](Statement& self) { return self.at_end(); })
      .def("peek",
           [](Statement& self) {
             self.skip_space();
             return to_python(self.text.substr(self.at, 1));
           })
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
      .def("postpone_directive",
           [](Session& self, const nb::str& name) { self.postpone_directive(to_native(name)); })
      .def("learn", [](Session& self, const Statement& statement,
                       const nb::bytes& bytes) { self.learn(statement.text, view(bytes)); })
      .def("run", run)
      .def("read_fields", read_fields)
      .def("raw_block",
           [](Session& self, const nb::str& end, uint64_t opened_at) {
             std::string name = to_native(end);
             Body body = self.input.raw_block(name, {opened_at});
             self.input.charge_statements(body.text.size(), {opened_at});
             self.note("block", body.text);
             self.note("directive", name);
             return nb::make_tuple(to_bytes(body.text), body.place.bits);
           })
      .def("known_names", [](Session& self) {
        nb::list names;
        for (const auto& some : {self.directive_names(), self.macros.names()}) {
          for (std::string_view name : some) names.append(to_python(name));
        }
        return names;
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
  bind_tables(module, reader);
  module.def("assemble_plain", assemble_plain);
}
