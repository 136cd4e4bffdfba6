#include "engine/sweep.hpp"

#include "engine/memo.hpp"
#include "engine/printer.hpp"

namespace gpuasm {
namespace {

struct Scanned {
  int32_t form, size;
};

// The registers of an instruction were counted in the pass with this number.
struct Counted {
  uint64_t pass;
  size_t size;
};

void note_registers(const std::vector<Span>& spans, size_t offset, Extents& found) {
  auto note = [&](std::string_view file, int64_t first, int count, int limit) {
    if (first < 0 || first >= limit) return;
    int64_t end = std::min<int64_t>(first + count, limit);
    if (auto& extent = found[file]; end > extent.first) extent = {end, offset};
  };
  for (const Span& span : spans) {
    if (span.node->kind == Kind::kRegister) {
      auto& reg = span.node->as<Register>();
      note(reg.file.printed, span.value, reg.count, reg.limit);
    } else if (span.node->kind == Kind::kAccess) {
      auto& access = span.node->as<Access>();
      note(access.file, span.value, access.count, access.limit);
    }
  }
}

}  // namespace

Scan scan(const Engine& engine, const uint8_t* code, size_t size, int64_t address) {
  Scan items;
  items.offsets.reserve(size / engine.syntax().unit + 2);
  items.forms.reserve(size / engine.syntax().unit + 1);
  Printer printer(engine);
  auto& memo = Memo<Scanned>::of(engine);
  for (size_t at = 0; at < size;) {
    Scanned item{-1, engine.syntax().unit};
    if (const Scanned* known = memo.find(code + at, size - at)) {
      item = *known;
    } else if (const Form* form = printer.decode<Printer::kNothing>(code + at, size - at, address + at)) {
      item = {form->number, printer.size};
      if (printer.has_target) {
        items.targets.emplace_back(address + at, printer.target);
      } else if (Scanned* room = memo.keep(code + at, size - at, printer.reach)) {
        *room = item;
      }
    }
    items.offsets.push_back(at);
    items.forms.push_back(item.form);
    at += item.size;
  }
  items.offsets.push_back(size);
  return items;
}

Targets targets(const Engine& engine, const uint8_t* code, size_t size, int64_t address) {
  if (!engine.table->one_size) return scan(engine, code, size, address).targets;
  Targets found;
  Printer printer(engine);
  for (size_t at = 0; at < size; at += engine.syntax().unit) {
    auto forms = engine.table->dispatch.candidates(Bits::load(code + at, size - at));
    if (std::none_of(forms.begin(), forms.end(), [](const Form* form) { return form->root->branches; }))
      continue;
    if (printer.decode<Printer::kNothing>(code + at, size - at, address + at) && printer.has_target) {
      found.emplace_back(address + at, printer.target);
    }
  }
  return found;
}

Extents extents(const Engine& engine, const uint8_t* code, size_t size) {
  thread_local uint64_t pass = 0;
  ++pass;
  Extents found;
  Printer printer(engine);
  auto& memo = Memo<Counted>::of(engine);
  for (size_t at = 0; at < size;) {
    if (const Counted* known = memo.find(code + at, size - at); known && known->pass == pass) {
      at += known->size;
    } else if (const Form* form = printer.decode<Printer::kSpans>(code + at, size - at, 0)) {
      Counted counted{pass, size_t(printer.size)};
      if (Counted* room = memo.keep(code + at, size - at, printer.reach)) *room = counted;
      note_registers(printer.spans, at, found);
      if (printer.walk<Printer::kSpans>(*form, form->effects, Bits(printer.word), 0) == Printer::kPrinted) {
        note_registers(printer.spans, at, found);
      }
      at += counted.size;
    } else {
      at += engine.syntax().unit;
    }
  }
  return found;
}

}  // namespace gpuasm
