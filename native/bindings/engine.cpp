// The Python module gpuasm.isa._engine. Its stub, _engine.pyi, documents it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "bindings/classes.hpp"
#include "bindings/fingerprint.hpp"
#include "bindings/python.hpp"
#include "engine/encoder.hpp"
#include "engine/listing.hpp"
#include "engine/printer.hpp"
#include "engine/sweep.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace gpuasm {
namespace {

constexpr size_t kMostKeptBytes = 4 << 20;

using Addresses = std::optional<std::vector<int64_t>>;

// A Span that can outlive its engine.
struct SpanCopy {
  std::string node, label, kind, access;
  int depth = 0, start = 0, end = 0, count = 0;
  Bits mask, hidden, modes;
  std::shared_ptr<const Node> origin;
  std::shared_ptr<const Field> field;
  int64_t value = 0;
  bool is_signed = false;
};

const Form& form_of(const Table& table, size_t number) {
  if (number >= table.forms.size()) throw nb::index_error("no such form");
  return table.forms[number];
}

std::vector<int64_t> addresses_for(size_t count, Addresses& given) {
  if (given && given->size() != count) throw nb::value_error("there must be one address for each item");
  return given ? std::move(*given) : std::vector<int64_t>(count);
}

nb::list decode_each(const Engine& engine, const std::vector<nb::bytes>& words, Addresses given) {
  std::vector<int64_t> addresses = addresses_for(words.size(), given);
  Printer printer(engine);
  nb::list answers;
  for (size_t i = 0; i < words.size(); ++i) {
    if (printer.decode<Printer::kText>(static_cast<const uint8_t*>(words[i].data()), words[i].size(),
                                       addresses[i])) {
      answers.append(nb::make_tuple(printer.size, printer.line.trimmed()));
    } else {
      answers.append(nb::none());
    }
  }
  return answers;
}

template <bool kDiagnose>
nb::list encode_each(const Engine& engine, const std::vector<std::string>& lines, Addresses given) {
  std::vector<int64_t> addresses = addresses_for(lines.size(), given);
  Encoder encoder(engine);
  NumberEvaluator numbers;
  Encoded encoded;
  nb::list answers;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (encoder.encode(lines[i], addresses[i], numbers, encoded)) {
      answers.append(nb::bytes(encoded.word.bytes(), encoded.size));
    } else if (kDiagnose) {
      answers.append(encoder.diagnose(lines[i], addresses[i], numbers));
    } else {
      answers.append(nb::none());
    }
  }
  return answers;
}

std::string warning(const Engine& engine, std::string_view line, int64_t address) {
  NumberEvaluator numbers;
  Encoded encoded;
  return Encoder(engine).encode(line, address, numbers, encoded) ? encoded.warning : "";
}

nb::tuple as_tuple(const Scan& items) {
  return nb::make_tuple(as_bytes(items.offsets), as_bytes(items.forms), items.targets);
}

nb::tuple scan_code(const Engine& engine, nb::handle object, int64_t address) {
  Buffer code(object, address);
  Scan items;
  {
    nb::gil_scoped_release unlocked;
    items = scan(engine, code.bytes(), code.size(), address);
  }
  return as_tuple(items);
}

std::string text(const Engine& engine, nb::handle object, int64_t address, bool exact) {
  Buffer code(object, address);
  Printer printer(engine);
  bool valid = printer.decode<Printer::kText>(code.bytes(), code.size(), address);
  std::string_view item = code.view().substr(0, valid ? printer.size : engine.syntax().unit);
  std::string out;
  if (exact && !item.empty()) {
    render(engine, item, address, Style::kExact, {}, out);
    size_t start = out.find_first_not_of(' ');
    return out.substr(start, out.size() - 1 - start);
  }
  if (valid) return std::string(printer.line.trimmed());
  append_data(item, out);
  return out;
}

SpanCopy describe(const Span& span, std::string_view text) {
  static const char* const kNames[] = {"text",    "mnemonic", "number",  "float",  "target", "register",
                                       "names",   "const",    "literal", "seq",    "set",    "guard",
                                       "operand", "require",  "invalid", "hidden", "access"};
  const Node& node = *span.node;
  SpanCopy part;
  part.node = kNames[int(node.kind)];
  part.depth = span.depth;
  part.value = span.value;
  part.end = std::min<int>(span.end, text.size());
  part.start = std::min(span.start, part.end);
  while (part.start < part.end && text[part.start] == ' ') ++part.start;
  while (part.start < part.end && text[part.end - 1] == ' ') --part.end;
  switch (node.kind) {
    case Kind::kMnemonic:
    case Kind::kInvalid:
      return part;
    case Kind::kChoice:
      part.mask = (span.arm->mask.any() ? span.arm->mask : span.arm->earlier) & ~kModes;
      return part;
    case Kind::kOperand: {
      auto& operand = node.as<Operand>();
      part.label = operand.role;
      part.kind = operand.type;
      part.access = operand.access;
      part.count = operand.count;
      return part;
    }
    case Kind::kHidden:
      part.label = node.as<Hidden>().origin;
      part.mask = node.as<Hidden>().mask;
      part.hidden = node.as<Hidden>().value;
      return part;
    case Kind::kRegister:
      part.label = node.as<Register>().file.printed;
      part.count = node.as<Register>().count;
      break;
    case Kind::kConst:
      part.label = node.as<Names>().type_name;
      break;
    case Kind::kLiteral:
      part.label = node.as<Literal>().type_name;
      break;
    default:
      break;
  }
  const Field& field = node.as<FieldNode>().field;
  part.mask = field.mask & ~kModes;
  part.is_signed = node.kind == Kind::kTarget || field.is_signed || field.width < 64;
  return part;
}

const Field* field_of(const Node& node) {
  bool has_field = (node.kind >= Kind::kNumber && node.kind <= Kind::kLiteral) || node.kind == Kind::kRequire;
  return has_field ? &node.as<FieldNode>().field : nullptr;
}

nb::object field_tuple(const SpanCopy& part) {
  if (!part.field) return nb::none();
  nb::list slices;
  for (Slice slice : part.field->slices) slices.append(nb::make_tuple(slice.start, slice.width));
  return nb::make_tuple(nb::tuple(slices), part.field->is_signed, part.field->scale, part.field->bias);
}

nb::int_ reach(const SpanCopy& part) {
  Bits bits;
  for_each_node(part.origin.get(), [&](const Node& node) {
    bool is_name = node.kind == Kind::kNames && node.as<Names>().field.width > 1;  // not a suffix
    if (is_name || node.kind == Kind::kRegister || node.kind == Kind::kConst)
      bits |= node.as<FieldNode>().field.mask;
  });
  return as_int(bits & ~kModes);
}

std::vector<SpanCopy> spans(const Engine& engine, nb::handle object, int64_t address) {
  Buffer code(object, address);
  Printer printer(engine);
  std::vector<SpanCopy> parts;
  if (!printer.decode<Printer::kText | Printer::kSpans>(code.bytes(), code.size(), address)) return parts;
  std::vector<size_t> enclosing;
  for (const Span& span : printer.spans) {
    SpanCopy part = describe(span, printer.line.trimmed());
    if (span.arm && !part.mask.any()) continue;
    if (const Field* field = field_of(*span.node)) part.field = {engine.table, field};
    part.origin = {engine.table, span.node};
    part.modes = engine.modes;
    enclosing.resize(span.depth);
    if (span.node->kind != Kind::kRequire) {
      for (size_t operand : enclosing) parts[operand].mask |= part.mask;
    }
    if (span.node->kind == Kind::kOperand) enclosing.push_back(parts.size());
    parts.push_back(std::move(part));
  }
  return parts;
}

std::pair<uint64_t, uint64_t> fingerprints(const Engine& engine, size_t number) {
  const Form& form = form_of(*engine.table, number);
  return {fingerprint(form.root, engine.modes), fingerprint(form.effects, engine.modes)};
}

nb::list effects(const Engine& engine, nb::handle object) {
  Buffer code(object, 0);
  Printer printer(engine);
  nb::list found;
  const Form* form = printer.decode<Printer::kNothing>(code.bytes(), code.size(), 0);
  if (!form || printer.walk<Printer::kSpans>(*form, form->effects, Bits(printer.word), 0)) return found;
  for (const Span& span : printer.spans) {
    if (span.node->kind != Kind::kAccess) continue;
    auto& access = span.node->as<Access>();
    if (span.value < 0 || span.value >= access.limit || !access.count) continue;
    int count = std::min<int>(access.count, access.limit - span.value);
    found.append(nb::make_tuple(access.file, span.value, count, access.access, as_int(access.field.mask)));
  }
  return found;
}

Targets code_targets(const Engine& engine, nb::handle object, int64_t address) {
  Buffer code(object, address);
  nb::gil_scoped_release unlocked;
  return targets(engine, code.bytes(), code.size(), address);
}

Extents code_extents(const Engine& engine, nb::handle object) {
  Buffer code(object, 0);
  nb::gil_scoped_release unlocked;
  return extents(engine, code.bytes(), code.size());
}

// A thread that comes back from each of many small calls would spend longer waiting for the GIL than working.
nb::list survey(const Engine& engine, const std::vector<std::tuple<nb::bytes, int64_t, size_t>>& runs) {
  std::deque<Buffer> codes;
  for (auto& [code, address, counted] : runs) codes.emplace_back(code, address);
  std::vector<Sweep> found(runs.size());
  {
    nb::gil_scoped_release unlocked;
    for (size_t i = 0; i < runs.size(); ++i) {
      auto& [code, address, counted] = runs[i];
      found[i] = sweep(engine, codes[i].bytes(), codes[i].size(), address, counted);
    }
  }
  nb::list answers;
  for (auto& [items, ends] : found) answers.append(nb::make_tuple(ends, as_tuple(items)));
  return answers;
}

Style style_named(std::string_view name) {
  constexpr std::string_view kStyles[] = {"exact", "plain", "commented", "dump"};
  auto found = std::find(std::begin(kStyles), std::end(kStyles), name);
  if (found == std::end(kStyles)) throw nb::value_error("unknown style");
  return Style(found - kStyles);
}

// What `write` appends to an empty string. It runs without the GIL.
template <class Write>
nb::bytes written(Write write) {
  thread_local std::string out;  // fresh pages for each call would cost as much as filling them
  out.clear();
  {
    nb::gil_scoped_release unlocked;
    write(out);
  }
  nb::bytes text(out.data(), out.size());
  if (out.capacity() > kMostKeptBytes) std::string().swap(out);
  return text;
}

nb::bytes render_code(const Engine& engine, nb::handle object, int64_t address, std::string_view style_name,
                      Marks::Map labels, Marks::Map before, Marks::Map operands, Marks::Map after,
                      Marks::Map trailers, const std::vector<int64_t>& numbered, std::string_view prefix) {
  const Style style = style_named(style_name);
  Buffer code(object, address);
  return written([&](std::string& out) {
    Marks marks{std::move(labels), std::move(before), std::move(operands), std::move(after),
                std::move(trailers)};
    marks.add_labels(numbered, prefix);
    render(engine, code.view(), address, style, marks, out);
  });
}

using Run = std::tuple<nb::object, int64_t, Marks::Map, Marks::Map, Marks::Map, Marks::Map, Marks::Map,
                       std::vector<int64_t>, std::string>;

nb::bytes render_all(const Engine& engine, std::vector<std::variant<nb::bytes, Run>> pieces,
                     std::string_view style_name) {
  const Style style = style_named(style_name);
  std::deque<Buffer> buffers;
  for (auto& piece : pieces) {
    Run* run = std::get_if<Run>(&piece);
    if (run) {
      buffers.emplace_back(std::get<0>(*run), std::get<1>(*run));
    } else {
      buffers.emplace_back(std::get<nb::bytes>(piece), 0);
    }
  }
  return written([&](std::string& out) {
    for (size_t index = 0; index < pieces.size(); ++index) {
      Run* run = std::get_if<Run>(&pieces[index]);
      if (!run) {
        out += buffers[index].view();
        continue;
      }
      auto& [code, address, labels, before, operands, after, trailers, numbered, prefix] = *run;
      Marks marks{std::move(labels), std::move(before), std::move(operands), std::move(after),
                  std::move(trailers)};
      marks.add_labels(numbered, prefix);
      render(engine, buffers[index].view(), address, style, marks, out);
    }
  });
}

void rehearse_code(const Engine& engine, nb::handle object) {
  Buffer code(object, 0);
  nb::gil_scoped_release unlocked;
  rehearse(engine, code.view());
}

void bind_table(nb::module_& module) {
  nb::class_<Table>(module, "Table")
      .def(
          "__init__",
          [](Table* table, const nb::bytes& text) {
            std::string_view view(text.c_str(), text.size());
            nb::gil_scoped_release unlocked;
            new (table) Table(std::string(view));
          },
          "text"_a)
      .def_prop_ro("unit", [](const Table& table) { return table.syntax.unit; })
      .def(
          "root", [](const Table& table, size_t form) { return uintptr_t(form_of(table, form).root); },
          "form"_a)
      .def("names",
           [](const Table& table) {
             nb::list names;
             for (const Form& form : table.forms) names.append(form.name);
             return names;
           })
      .def("spellings",
           [](const Table& table) {
             nb::list spellings;
             for (auto& [spelling, forms] : table.by_spelling) spellings.append(spelling);
             spellings.sort();
             return spellings;
           })
      .def(
          "traits",
          [](const Table& table, size_t form) {
            Array<std::string_view> traits = form_of(table, form).traits;
            return std::vector<std::string_view>(traits.begin(), traits.end());
          },
          "form"_a)
      .def(
          "examples",
          [](const Table& table, size_t form) {
            nb::list examples;
            for (const Bits& word : form_of(table, form).examples) examples.append(as_int(word));
            return examples;
          },
          "form"_a)
      .def(
          "pattern",
          [](const Table& table, size_t number) {
            const Form& form = form_of(table, number);
            return nb::make_tuple(form.size, as_int(form.mask), as_int(form.value), as_int(form.defaults));
          },
          "form"_a)
      .def(
          "forms",
          [](const Table& table, std::string mnemonic) {
            std::transform(mnemonic.begin(), mnemonic.end(), mnemonic.begin(), lower);
            std::vector<int> numbers;
            if (auto found = table.by_spelling.find(mnemonic); found != table.by_spelling.end()) {
              for (const Form* form : found->second) numbers.push_back(form->number);
            }
            return numbers;
          },
          "mnemonic"_a);
}

void bind_records(nb::module_& module) {
  static const char* const kKinds[] = {"mnemonic", "syntax", "value", "rule"};
  nb::class_<Failure>(module, "Failure")
      .def_prop_ro("kind", [](const Failure& failure) { return kKinds[failure.kind]; })
      .def_prop_ro("message", [](const Failure& failure) { return as_text(failure.message); })
      .def_ro("start", &Failure::start)
      .def_ro("end", &Failure::end)
      .def_ro("expected", &Failure::expected)
      .def("__repr__", [](const Failure& failure) {
        return as_text("<Failure at " + std::to_string(failure.start) + ": " + failure.message + ">");
      });
  nb::class_<SpanCopy>(module, "Span")
      .def_ro("node", &SpanCopy::node)
      .def_ro("depth", &SpanCopy::depth)
      .def_ro("start", &SpanCopy::start)
      .def_ro("end", &SpanCopy::end)
      .def_ro("label", &SpanCopy::label)
      .def_ro("kind", &SpanCopy::kind)
      .def_ro("access", &SpanCopy::access)
      .def_ro("count", &SpanCopy::count)
      .def_prop_ro("field", field_tuple)
      .def_prop_ro("reach", reach)
      .def("fingerprint",
           [](const SpanCopy& part, nb::int_ word, nb::int_ mask) {
             return fingerprint(part.origin.get(), as_bits(word) | part.modes, as_bits(mask));
           })
      .def_prop_ro("mask", [](const SpanCopy& part) { return as_int(part.mask); })
      .def_prop_ro("value", [](const SpanCopy& part) {
        return part.hidden.any() ? as_int(part.hidden)
               : part.is_signed  ? nb::int_(part.value)
                                 : nb::int_(uint64_t(part.value));
      });
}

}  // namespace
}  // namespace gpuasm

NB_MODULE(_engine, module) {
  using namespace gpuasm;
  nb::set_leak_warnings(false);  // tables live in caches until the interpreter ends
  bind_table(module);
  bind_records(module);
  bind_reader(module);
  bind_trials(module);
  bind_json_writer(module);
  bind_bulk(module);
  bind_patterns(module);
  nb::class_<Engine>(module, "Engine")
      .def(
          "__init__",
          [](Engine* engine, std::shared_ptr<const Table> table, nb::int_ modes) {
            new (engine) Engine{std::move(table), as_bits(modes) & kModes & ~(kExact | kExplicit)};
          },
          "table"_a, "modes"_a = 0)
      .def("decode_each", decode_each, "words"_a, "addresses"_a = nb::none())
      .def("encode_each", encode_each<true>, "lines"_a, "addresses"_a = nb::none())
      .def("try_each", encode_each<false>, "lines"_a, "addresses"_a = nb::none())
      .def("warning", warning, "line"_a, "address"_a)
      .def("scan", scan_code, "code"_a, "address"_a = 0)
      .def("text", text, "code"_a, "address"_a = 0, "exact"_a = false)
      .def("spans", spans, "code"_a, "address"_a = 0)
      .def("fingerprints", fingerprints, "form"_a)
      .def("effects", effects, "code"_a)
      .def("targets", code_targets, "code"_a, "address"_a = 0)
      .def("extents", code_extents, "code"_a)
      .def("survey", survey, "runs"_a)
      .def("rehearse", rehearse_code, "code"_a)
      .def("render_all", render_all, "pieces"_a, "style"_a)
      .def("render", render_code, "code"_a, "address"_a, "style"_a, "labels"_a = nb::dict(),
           "before"_a = nb::dict(), "operands"_a = nb::dict(), "after"_a = nb::dict(),
           "trailers"_a = nb::dict(), "numbered"_a = nb::list(), "prefix"_a = "");
}
