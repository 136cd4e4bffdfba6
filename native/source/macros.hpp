// Macros and repeats, which substitute text as llvm-mc does.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "source/expression.hpp"
#include "source/input.hpp"

namespace gpuasm::source {

struct Macro {
  struct Parameter {
    std::string name, fallback;
    bool is_required = false, is_vararg = false;
  };
  std::string_view name;
  std::vector<Parameter> parameters;
  Body body;
  size_t uses = 0;
};

class Macros {
 public:
  Macros(Input& input, Expressions& expressions) : input_(input), expressions_(expressions) {}

  // `.altmacro`: parameters need no backslash, and arguments may be `%expression` or `<text>`.
  bool alternate = false;

  bool empty() const { return macros_.empty(); }
  Macro* find(std::string_view name) {
    auto found = macros_.empty() ? macros_.end() : macros_.find(name);
    return found == macros_.end() ? nullptr : &found->second;
  }
  std::vector<std::string_view> names() const;

  // Each takes a cursor whose last token is the directive or the macro's name.
  void define(Cursor& cursor);
  void purge(Cursor& cursor);
  void invoke(Macro& macro, Cursor& cursor);
  void repeat(Cursor& cursor);
  void repeat_for_each(Cursor& cursor, bool by_character);

 private:
  void read_parameters(Cursor& cursor, Macro& macro);
  void read_arguments(const Macro& macro, Cursor& cursor);
  void read_argument(Cursor& cursor, std::string& argument);
  void read_plain_argument(Cursor& cursor, std::string& argument);
  Body repeated_body(Cursor& cursor, std::string& saved);
  void substitute(Macro& macro, bool counts_invocations, Place place);
  void open(const Macro& macro, Place place);

  Input& input_;
  Expressions& expressions_;
  std::unordered_map<std::string_view, Macro> macros_;
  size_t invocations_ = 0;
  std::vector<std::string> arguments_;
  std::string text_;  // the expansion being made
};

}  // namespace gpuasm::source
