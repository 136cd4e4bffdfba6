// A symbol table of exact source, which a library fills with megabytes of `.symbol` lines.
//
// Python reads the options of a line (exact/tables.py). Where they would mean the same on any line, it
// teaches them to the table, which then takes every further line that has them by itself.
#pragma once

#include <deque>
#include <map>

#include "source/strings.hpp"
#include "source/symbols.hpp"

namespace gpuasm::source {

class SymbolTable {
 public:
  // A label, and where the source names it.
  struct Label {
    SymbolId id = kNone;
    Place place;
  };

  struct Entry {
    std::string_view key, name;  // in source, and in the file
    std::optional<uint32_t> name_offset;
    uint8_t info = 0, other = 0;
    uint16_t section = 0;
    uint64_t value = 0, size = 0;
    Label at, end;  // where these are given, `locate` works out the three above
  };

  // What the file calls one of the reader's sections, and the value of a symbol at its start.
  struct Home {
    uint16_t index;
    uint64_t base;
  };

  SymbolTable(Input& input, Symbols& symbols, Problems& problems)
      : input_(input), symbols_(symbols), problems_(problems) {}

  // The null symbol is the first.
  std::deque<Entry> entries{1};

  // 0 if there is no such entry.
  uint32_t index_of(std::string_view key) const;
  Entry& add(std::string_view key);

  // Lines that have `options` after their key are to be like the last entry.
  void learn(std::string_view options) { learned_.emplace(options, entries.back()); }
  // Takes the rest of a `.symbol` line if that has a new key, learned options, and at most an `end=` more.
  bool read_learned(Cursor cursor);

  // `order` lists the present index of each entry.
  void reorder(const std::vector<uint32_t>& order);
  void assign_names(Strings& strings);
  void locate(const std::vector<Home>& homes);
  std::string pack() const;

 private:
  const Symbol* defined(const Label& label);

  Input& input_;
  Symbols& symbols_;
  Problems& problems_;
  TextIndex by_key_;
  std::map<std::string, Entry, std::less<>> learned_;
};

}  // namespace gpuasm::source
