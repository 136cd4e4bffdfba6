// Decides which branches of conditionals are read.
#include "source/conditions.hpp"

namespace gpuasm::source {
namespace {

// What may follow `.if`.
constexpr std::string_view kTests[] = {"",     "eq",     "ne", "gt", "ge", "lt", "le",  "def",
                                       "ndef", "notdef", "b",  "nb", "c",  "nc", "eqs", "nes"};

}  // namespace

bool Conditions::read(std::string_view directive, Cursor& cursor) {
  if (starts_with(directive, ".if")) {
    std::string_view test = directive.substr(3);
    if (std::find(std::begin(kTests), std::end(kTests), test) == std::end(kTests)) return false;
    open_.push_back({cursor.last(), input_.depth(), false, is_skipping(), false});
    enter_branch(test, cursor);
    return true;
  }
  if (directive != ".else" && directive != ".elseif" && directive != ".endif") return false;
  if (open_.empty()) cursor.fail_last(std::string(directive) + " has no .if");
  if (directive == ".endif") {
    open_.pop_back();
    cursor.finish();
    return true;
  }
  Open& open = open_.back();
  if (open.has_else) cursor.fail_last(std::string(directive) + " cannot follow .else");
  if (directive == ".elseif") {
    enter_branch("", cursor);
    return true;
  }
  open.has_else = true;
  open.is_taken = !open.is_done;
  cursor.finish();
  return true;
}

void Conditions::enter_branch(std::string_view test, Cursor& cursor) {
  Open& open = open_.back();
  open.is_taken = false;
  if (open.is_done) return;
  open.is_done = true;  // stays so if the test has an error, which then skips every branch
  open.is_done = open.is_taken = holds(test, cursor);
  cursor.finish();
}

bool Conditions::holds(std::string_view test, Cursor& cursor) {
  if (test == "def" || test == "ndef" || test == "notdef") {
    std::string storage;
    std::string_view name = cursor.name(storage);
    return expressions_.symbols.has_value(name, cursor.last()) == (test == "def");
  }
  if (test == "b" || test == "nb") return cursor.rest().empty() == (test == "b");
  if (test == "c" || test == "nc") {
    size_t start = (cursor.skip_space(), cursor.at);
    while (cursor.at < cursor.text.size() && cursor.ahead() != ',') {
      size_t end = cursor.ahead() == '"' ? string_end(cursor.text, cursor.at) : cursor.at + 1;
      cursor.at = std::min(end, cursor.text.size());
    }
    std::string_view first = trim(cursor.token_from(start));
    cursor.expect(",");
    return (first == cursor.rest()) == (test == "c");
  }
  if (test == "eqs" || test == "nes") {
    std::string first = cursor.string();
    cursor.expect(",");
    return (first == cursor.string()) == (test == "eqs");
  }
  int64_t value = expressions_.integer(cursor);
  if (test.empty() || test == "ne") return value != 0;
  if (test == "eq") return value == 0;
  return value == 0 ? test[1] == 'e' : (value > 0) == (test[0] == 'g');
}

void Conditions::leave_expansion() {
  while (!open_.empty() && open_.back().depth > input_.depth()) open_.pop_back();
}

void Conditions::finish() {
  for (const Open& open : open_) problems_.error(open.place, "this conditional has no .endif");
  open_.clear();
}

}  // namespace gpuasm::source
