#include "engine/sweep.hpp"

#include <algorithm>

#include "engine/memo.hpp"
#include "engine/printer.hpp"

namespace gpuasm {
namespace {

struct Scanned {
  int32_t form, size;
};

// How far one instruction reaches into each file that it names.
struct Reach {
  struct File {
    const std::string_view* name;
    int32_t end;
  };
  static constexpr int kMostFiles = 6;

  File files[kMostFiles];
  uint8_t count = 0, size = 0;

  void add(const std::string_view& name, int64_t first, int registers, int limit) {
    if (first < 0 || first >= limit) return;
    int32_t end = std::min<int64_t>(first + registers, limit);
    File* known = std::find_if(files, files + count, [&](const File& file) { return *file.name == name; });
    if (known != files + count) {
      known->end = std::max(known->end, end);
    } else if (count < kMostFiles) {
      files[count++] = {&name, end};
    }
  }

  void add(const std::vector<Span>& spans) {
    for (const Span& span : spans) {
      if (span.node->kind == Kind::kRegister) {
        auto& reg = span.node->as<Register>();
        add(reg.file.printed, span.value, reg.count, reg.limit);
      } else if (span.node->kind == Kind::kAccess) {
        auto& access = span.node->as<Access>();
        add(access.file, span.value, access.count, access.limit);
      }
    }
  }
};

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
  // There are so few files that a list is quicker to search than the map.
  std::vector<std::pair<std::string_view, Extents::mapped_type>> found;
  Printer printer(engine);
  auto& memo = Memo<Reach>::of(engine);
  auto& scans = Memo<Scanned>::of(engine);
  for (size_t at = 0; at < size;) {
    Reach fresh;
    const Reach* reach = memo.find(code + at, size - at);
    if (!reach) {
      reach = &fresh;
      fresh.size = engine.syntax().unit;
      if (const Form* form = printer.decode<Printer::kSpans>(code + at, size - at, 0)) {
        size_t depends_on = printer.reach;
        fresh.size = printer.size;
        // A scan often follows, and then need not decode this word again.
        Scanned* scanned = printer.has_target ? nullptr : scans.keep(code + at, size - at, depends_on);
        if (scanned) *scanned = {form->number, printer.size};
        fresh.add(printer.spans);
        if (printer.walk<Printer::kSpans>(*form, form->effects, Bits(printer.word), 0) == Printer::kPrinted) {
          fresh.add(printer.spans);
        }
        if (Reach* room = memo.keep(code + at, size - at, depends_on)) *room = fresh;
      }
    }
    for (const Reach::File* file = reach->files; file < reach->files + reach->count; ++file) {
      auto known =
          std::find_if(found.begin(), found.end(), [&](auto& each) { return each.first == *file->name; });
      if (known == found.end()) {
        found.push_back({*file->name, {file->end, at}});
      } else if (file->end > known->second.first) {
        known->second = {file->end, at};
      }
    }
    at += reach->size;
  }
  return {found.begin(), found.end()};
}

}  // namespace gpuasm
