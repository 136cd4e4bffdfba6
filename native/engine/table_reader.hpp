// Fills a Table from the text of a table file. src/gpuasm/isa/tablefile.py writes and describes the format.
#pragma once

#include <initializer_list>
#include <unordered_map>

#include "engine/json_cursor.hpp"
#include "engine/table.hpp"

namespace gpuasm {

class TableReader {
 public:
  explicit TableReader(Table& table) : table_(table), json_(table.text_) {}
  void read();

 private:
  template <class T>
  T* make(Kind kind);
  template <class T>
  T* make_with_field(Kind kind);
  template <class T>
  Array<T> keep(const T* items, size_t count);
  template <class T, class Read>
  Array<T> list(Read read_one);

  int one_of(std::initializer_list<std::string_view> words);
  std::string_view lowered(std::string_view text);
  Spelling spelling();
  Starts starts_of(std::string_view text) const;
  Bits bits();
  Field field();
  Use use();
  int type(std::string_view name);

  const Node* node();
  const Node* child(Node* parent);
  Node* tagged_node();
  Node* names(Kind kind);
  Node* sequence(Kind kind);
  Node* choice();
  Node* require();
  void syntax();
  void form();

  Table& table_;
  JsonCursor json_;
  std::unordered_map<uint32_t, const Node*> defined_;
  std::unordered_map<std::string_view, const Node*> texts_;
  int nesting_ = 0;
};

}  // namespace gpuasm
