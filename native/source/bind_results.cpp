// The methods of Python's `Reader` that give what was read: open fields, branches, the listing, problems.
#include <utility>

#include "source/session.hpp"

namespace gpuasm::source {
namespace {

nb::list branch_rows(const std::vector<BranchEnds>& branches) {
  nb::list rows;
  for (auto [section, offset, target_section, target] : branches)
    rows.append(nb::make_tuple(section, offset, target_section, target));
  return rows;
}

}  // namespace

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
      .def("waiting_branches",
           [](Session& self) { return branch_rows(self.instructions.waiting_branches()); })
      .def("moved_branches", [](Session& self) { return branch_rows(self.addresses.moved_branches()); })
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

}  // namespace gpuasm::source
