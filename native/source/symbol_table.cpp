#include "source/symbol_table.hpp"

namespace gpuasm::source {
namespace {

constexpr std::string_view kEndOption = ", end=";

bool is_name(std::string_view bare) { return !bare.empty() && !is_digit(bare[0]); }

template <class Number>
void append_number(Number number, std::string& out) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

}  // namespace

uint32_t SymbolTable::index_of(std::string_view key) const {
  const uint32_t* found =
      by_key_.find(hash_of(key), [&](uint32_t index) { return entries[index].key == key; });
  return found ? *found : 0;
}

SymbolTable::Entry& SymbolTable::add(std::string_view key) {
  by_key_.add(hash_of(key), entries.size());
  Entry& entry = entries.emplace_back();
  entry.key = entry.name = input_.lasting(key);
  return entry;
}

bool SymbolTable::read_learned(Cursor cursor) {
  const std::string_view key = cursor.bare_name();
  const Place place = cursor.last();
  std::string_view options = cursor.text.substr(cursor.at), end;
  if (size_t at = options.find(kEndOption); at != options.npos) {
    cursor.at += at + kEndOption.size();
    end = cursor.bare_name();
    if (!is_name(end) || !cursor.at_end()) return false;
    options = options.substr(0, at + kEndOption.size());
  }
  auto found = learned_.find(options);
  if (found == learned_.end() || !is_name(key) || index_of(key)) return false;

  Entry like = found->second;
  if (like.at.id != kNone) like.at = {symbols_.find(key, place), place};
  if (!end.empty()) like.end = {symbols_.find(end, cursor.last()), cursor.last()};
  Entry& entry = add(key);
  like.key = like.name = entry.key;
  entry = like;
  return true;
}

void SymbolTable::reorder(const std::vector<uint32_t>& order) {
  std::deque<Entry> reordered;
  by_key_ = {};
  for (uint32_t index : order) {
    if (index) by_key_.add(hash_of(entries.at(index).key), reordered.size());
    reordered.push_back(entries[index]);
  }
  entries.swap(reordered);
}

void SymbolTable::assign_names(Strings& strings) {
  for (auto entry = entries.begin() + 1; entry < entries.end(); ++entry)
    entry->name_offset = strings.offset(entry->name, entry->name_offset);
}

// Null, after recording an error, if the label is in no section.
const Symbol* SymbolTable::defined(const Label& label) {
  // A name that was assigned again since has a new symbol. Evaluating an assigned one finds its section.
  SymbolId id = label.id;
  if (symbols_[id].kind != Symbol::kLabel) id = symbols_.find(symbols_[id].name, label.place);
  try {
    if (symbols_[id].kind == Symbol::kVariable)
      symbols_.evaluate(symbols_.reference(id, {}), symbols_[id].place);
  } catch (const SourceError& error) {
    problems_.error(error.place, error.message);
  }
  if (symbols_[id].section != kNone) return &symbols_[id];
  problems_.error(label.place, "there is no label " + std::string(symbols_[id].name));
  return nullptr;
}

void SymbolTable::locate(const std::vector<Home>& homes) {
  for (Entry& entry : entries) {
    const Symbol* start = entry.at.id == kNone ? nullptr : defined(entry.at);
    if (!start) continue;
    const int section = start->section;
    const int64_t offset = start->offset;
    entry.section = homes.at(section).index;
    entry.value = homes.at(section).base + offset;
    const Symbol* end = entry.end.id == kNone ? nullptr : defined(entry.end);
    if (!end) continue;
    if (end->section != section || end->offset < offset)
      problems_.error(entry.end.place, "a symbol must end in its section, after its start");
    entry.size = uint64_t(end->offset) - offset;
  }
}

std::string SymbolTable::pack() const {
  std::string packed;
  for (const Entry& entry : entries) {
    append_number(entry.name_offset.value_or(0), packed);
    append_number(entry.info, packed);
    append_number(entry.other, packed);
    append_number(entry.section, packed);
    append_number(entry.value, packed);
    append_number(entry.size, packed);
  }
  return packed;
}

}  // namespace gpuasm::source
