// An instruction set in memory, immutable once read.
#pragma once

#include <memory>
#include <memory_resource>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "engine/columns.hpp"
#include "engine/dispatch.hpp"
#include "engine/nodes.hpp"

namespace gpuasm {

class Rules;

struct Form {
  std::string_view name;
  int number;  // its position in Table::forms
  int size;
  Bits mask, value, defaults;
  Use use;
  const Node* root;
  const Node* effects;
  Array<std::string_view> aliases, traits;
  Array<Bits> examples;

  bool has_trait(std::string_view trait) const {
    return std::find(traits.begin(), traits.end(), trait) != traits.end();
  }
};

struct Syntax {
  int unit = 4;
  const Node* prefix = nullptr;
  std::string_view terminator, label_open, label_close, rules;
  bool fold_case = false, loose_commas = false;
  bool is_amd = false;  // it names its own operands, and has modifiers after them
  std::unordered_set<std::string_view> reserved, reserved_stems;  // in lower case if `fold_case`

  // Whether `word` is a register or keyword, and so no symbol.
  bool is_reserved(std::string_view word) const;
};

class Table {
 public:
  // Throws std::invalid_argument, naming the line, if `text` is no table of a known version.
  explicit Table(std::string text);
  ~Table();
  Table(const Table&) = delete;

  Syntax syntax;
  std::vector<Form> forms;
  std::unordered_map<std::string_view, std::vector<const Form*>> by_spelling;  // in lower case
  bool one_size = true;  // every instruction is one unit long
  Dispatch dispatch;
  std::unique_ptr<Rules> rules;
  ColumnCache columns;
  const uint64_t serial;  // tells tables apart in caches that outlive them

 private:
  friend class TableReader;
  std::string text_;
  std::pmr::monotonic_buffer_resource arena_;
};

// A table with its modes set.
struct Engine {
  std::shared_ptr<const Table> table;
  Bits modes;

  const Syntax& syntax() const { return table->syntax; }
};

}  // namespace gpuasm
