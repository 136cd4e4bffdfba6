#include "engine/sweep.hpp"

#include <algorithm>
#include <optional>

#include "engine/memo.hpp"
#include "engine/printer.hpp"

namespace gpuasm {
namespace {

// An item of a scan.
struct Scanned {
  int64_t form : 24, size : 7, is_branch : 1;
  int64_t distance : 32;  // from a branch to its target
};

// None if its target is too far away.
std::optional<Scanned> scanned(const Form& form, const Printer& printer, int64_t address) {
  int64_t distance = printer.has_target ? uint64_t(printer.target) - address : 0;
  if (distance != int32_t(distance)) return {};
  return Scanned{form.number, printer.size, -printer.has_target, distance};
}

// One past the last register that an instruction names in a file.
struct FileEnd {
  const std::string_view* name;
  uint32_t short_name;  // the same as a number, or 0 if it is too long for that
  int32_t end;

  bool is_in_file_of(const FileEnd& other) const {
    return short_name == other.short_name && (short_name || *name == *other.name);
  }
};

// An instruction's size, and how many `FileEnd` records are right behind this one.
struct Reach {
  uint32_t size, count;

  const FileEnd* ends() const { return reinterpret_cast<const FileEnd*>(this + 1); }
};

void add_end(const std::string_view& name, int64_t first, int count, int limit, std::vector<FileEnd>& ends) {
  if (first < 0 || first >= limit) return;
  FileEnd added{&name, 0, int32_t(std::min<int64_t>(first + count, limit))};
  if (name.size() <= sizeof added.short_name)
    name.copy(reinterpret_cast<char*>(&added.short_name), name.size());
  auto known = std::find_if(ends.begin(), ends.end(), [&](auto& each) { return each.is_in_file_of(added); });
  if (known == ends.end()) {
    ends.push_back(added);
  } else {
    known->end = std::max(known->end, added.end);
  }
}

void add_ends(const std::vector<Span>& spans, std::vector<FileEnd>& ends) {
  for (const Span& span : spans) {
    if (span.node->kind == Kind::kRegister) {
      auto& reg = span.node->as<Register>();
      add_end(reg.file.printed, span.value, reg.count, reg.limit, ends);
    } else if (span.node->kind == Kind::kAccess) {
      auto& access = span.node->as<Access>();
      add_end(access.file, span.value, access.count, access.limit, ends);
    }
  }
}

}  // namespace

Scan scan(const Engine& engine, const uint8_t* code, size_t size, int64_t address) {
  Scan items;
  items.offsets.reserve(size / engine.syntax().unit + 2);
  items.forms.reserve(size / engine.syntax().unit + 1);
  Printer printer(engine);
  Memo<Scanned> memo(engine, size);
  for (size_t at = 0; at < size;) {
    int32_t number = -1, length = engine.syntax().unit;
    if (const Scanned* known = memo.find(code + at, size - at)) {
      number = known->form;
      length = known->size;
      if (known->is_branch) items.targets.emplace_back(address + at, address + at + known->distance);
    } else if (const Form* form = printer.decode<Printer::kNothing>(code + at, size - at, address + at)) {
      number = form->number;
      length = printer.size;
      if (printer.has_target) items.targets.emplace_back(address + at, printer.target);
      if (auto item = scanned(*form, printer, address + at))
        memo.keep(code + at, size - at, printer.reach, *item);
    }
    items.offsets.push_back(at);
    items.forms.push_back(number);
    at += length;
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
  // There are so few files that a list is quicker to search than the map. Each has the offset of its end's
  // use.
  std::vector<std::pair<FileEnd, size_t>> found;
  std::vector<FileEnd> fresh;
  auto note = [&](const FileEnd& file, size_t at) {
    auto known =
        std::find_if(found.begin(), found.end(), [&](auto& each) { return each.first.is_in_file_of(file); });
    if (known == found.end()) {
      found.emplace_back(file, at);
    } else if (file.end > known->first.end) {
      *known = {file, at};
    }
  };

  Printer printer(engine);
  Memo<Reach> memo(engine, size);
  Memo<Scanned> scans(engine, size);
  for (size_t at = 0; at < size;) {
    if (const Reach* known = memo.find(code + at, size - at)) {
      for (size_t index = 0; index < known->count; ++index) note(known->ends()[index], at);
      at += known->size;
      continue;
    }
    const Form* form = printer.decode<Printer::kSpans>(code + at, size - at, 0);
    if (!form) {
      at += engine.syntax().unit;
      continue;
    }
    const uint32_t length = printer.size, depends_on = printer.reach;
    // A scan often follows, and then need not decode this word again.
    if (auto item = scanned(*form, printer, 0)) scans.keep(code + at, size - at, depends_on, *item);
    fresh.clear();
    add_ends(printer.spans, fresh);
    if (printer.walk<Printer::kSpans>(*form, form->effects, Bits(printer.word), 0) == Printer::kPrinted)
      add_ends(printer.spans, fresh);
    std::string_view packed(reinterpret_cast<const char*>(fresh.data()), fresh.size() * sizeof(FileEnd));
    memo.keep(code + at, size - at, depends_on, {length, uint32_t(fresh.size())}, packed);
    for (const FileEnd& file : fresh) note(file, at);
    at += length;
  }

  Extents extents;
  for (auto& [file, offset] : found) extents[*file.name] = {file.end, offset};
  return extents;
}

}  // namespace gpuasm
