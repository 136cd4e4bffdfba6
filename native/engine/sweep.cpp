#include "engine/sweep.hpp"

#include <algorithm>

#include "engine/shapes.hpp"

namespace gpuasm {

namespace {

void add_reaches(const shapes::Shape& shape, const Bits& word, size_t at,
                 std::vector<Extents::mapped_type>& by_file) {
  for (const shapes::Reach& reach : shape.reaches) {
    int64_t first = reach.field->value(word);
    if (first < 0 || first >= reach.limit) continue;
    int64_t end = std::min<int64_t>(first + reach.count, reach.limit);
    if (end > by_file[reach.file].first) by_file[reach.file] = {end, at};
  }
}

}  // namespace

Sweep sweep(const Engine& engine, const uint8_t* code, size_t size, int64_t address, size_t counted) {
  Sweep found;
  Scan& items = found.items;
  items.offsets.reserve(size / engine.syntax().unit + 2);
  items.forms.reserve(size / engine.syntax().unit + 1);
  std::vector<Extents::mapped_type> by_file;
  shapes::Loan shapes(engine);
  for (size_t at = 0; at < size;) {
    Bits word = Bits::load(code + at, size - at) | engine.modes;
    const shapes::Shape* shape = shapes->find(word, size - at);
    items.offsets.push_back(at);
    items.forms.push_back(shape ? shape->form->number : -1);
    if (shape && shape->target) {
      uint64_t origin = address + at + shape->form->size;
      items.targets.emplace_back(address + at, origin + shape->target->field.value(word));
    }
    if (shape && at < counted) {
      by_file.resize(shapes->files.size());
      add_reaches(*shape, word, at, by_file);
    }
    at += shape ? shape->size : engine.syntax().unit;
  }
  items.offsets.push_back(size);
  for (size_t file = 0; file < by_file.size(); ++file) {
    if (by_file[file].first) found.extents[shapes->files[file]] = by_file[file];
  }
  return found;
}

Scan scan(const Engine& engine, const uint8_t* code, size_t size, int64_t address) {
  return sweep(engine, code, size, address, 0).items;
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
  return sweep(engine, code, size, 0, size).extents;
}

}  // namespace gpuasm
