// Reads definitions and arguments, and expands bodies.
#include "source/macros.hpp"

namespace gpuasm::source {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr size_t kMaxParameters = 256;

// The length of the operator at the cursor. White space around one does not end an argument.
size_t operator_length(const Cursor& cursor) {
  char c = cursor.ahead(), next = cursor.ahead(1);
  if (c == '.') return !is_name_char(next);
  if (!c || std::string_view("+-~/*=|^&!<>").find(c) == npos) return 0;
  bool is_doubled = next == c && std::string_view("=|&<>").find(c) != npos;
  return is_doubled || (next == '=' && (c == '!' || c == '<' || c == '>')) || (c == '<' && next == '>') ? 2
                                                                                                        : 1;
}

size_t parameter_index(const Macro& macro, std::string_view name) {
  size_t index = 0;
  while (index < macro.parameters.size() && macro.parameters[index].name != name) ++index;
  return index;
}

// Reads `<text>`, in which `!` escapes a character.
bool read_bracketed(Cursor& cursor, std::string& argument) {
  for (size_t at = cursor.at + 1; at < cursor.text.size(); ++at) {
    if (cursor.text[at] == '>') {
      cursor.at = at + 1;
      return true;
    }
    at += cursor.text[at] == '!' && at + 1 < cursor.text.size();
    argument += cursor.text[at];
  }
  argument.clear();
  return false;
}

// The name before a `=`, if the argument is given by name.
std::string_view read_keyword(Cursor& cursor) {
  size_t start = cursor.at;
  std::string_view name = cursor.bare_name();
  bool is_name = !name.empty() && !is_digit(name[0]);
  if (is_name && cursor.peek() == '=' && cursor.ahead(1) != '=') {
    ++cursor.at;
    return name;
  }
  cursor.at = start;
  return "";
}

}  // namespace

std::vector<std::string_view> Macros::names() const {
  std::vector<std::string_view> names;
  for (const auto& entry : macros_) names.push_back(entry.first);
  return names;
}

void Macros::define(Cursor& header) {
  // The body is skipped first, so that a fault in the header does not let it be read as code.
  std::string saved(header.text), storage;
  Cursor cursor = header;
  cursor.text = saved;
  header.at = header.text.size();
  Macro macro;
  macro.body = input_.block({".macro"}, {".endm", ".endmacro"}, cursor.last());
  input_.charge_bytes(input_.depth() > 1 ? macro.body.text.size() : 0, cursor.last());
  macro.name = input_.keep(cursor.name(storage));
  if (find(macro.name))
    cursor.fail_last("macro " + std::string(macro.name) + " is already defined; .purgem removes one");
  cursor.accept(',');
  read_parameters(cursor, macro);
  macros_.emplace(macro.name, std::move(macro));
}

void Macros::read_parameters(Cursor& cursor, Macro& macro) {
  for (std::string storage; !cursor.at_end(); cursor.accept(',')) {
    if (!macro.parameters.empty() && macro.parameters.back().is_vararg)
      cursor.fail("a :vararg parameter must be the last");
    Macro::Parameter parameter{std::string(cursor.name(storage)), ""};
    if (parameter_index(macro, parameter.name) < macro.parameters.size()) {
      cursor.fail_last("this macro already has a parameter " + parameter.name);
    }
    if (macro.parameters.size() == kMaxParameters) {
      cursor.fail_last("this macro passes the limit of " + std::to_string(kMaxParameters) + " parameters");
    }
    if (cursor.accept(':')) {
      parameter.is_required = cursor.accept("req");
      parameter.is_vararg = !parameter.is_required && cursor.accept("vararg");
      if (!parameter.is_required && !parameter.is_vararg) cursor.fail("expected 'req' or 'vararg'");
    }
    if (cursor.accept('=')) read_plain_argument(cursor, parameter.fallback);
    macro.parameters.push_back(std::move(parameter));
  }
}

void Macros::purge(Cursor& cursor) {
  std::string storage;
  std::string_view name = cursor.name(storage);
  if (!macros_.erase(name)) cursor.fail_last("macro " + std::string(name) + " is not defined");
}

// An argument ends at a comma or at white space, outside parentheses. Strings lose their quotes.
void Macros::read_plain_argument(Cursor& cursor, std::string& argument) {
  int depth = 0;
  for (cursor.skip_space(); cursor.at < cursor.text.size();) {
    if (!depth) {
      size_t before = cursor.at;
      if (cursor.at_end() || cursor.ahead() == ',') break;
      if (size_t length = operator_length(cursor)) {
        argument.append(cursor.text, cursor.at, length);
        cursor.at += length;
        cursor.skip_space();
        continue;
      }
      if (cursor.at != before) break;
    }
    char c = cursor.ahead();
    size_t start = cursor.at;
    if (size_t end = c == '"' ? string_end(cursor.text, start) : npos; end != npos) {
      argument.append(cursor.text, start + 1, end - start - 2);
      cursor.at = end;
      continue;
    }
    depth += (c == '(') - (c == ')' && depth);
    bool is_character = c == '\'' && cursor.ahead(2) == '\'';
    cursor.at = is_character ? start + 3 : std::max(start + 1, name_end(cursor.text, start));
    argument.append(cursor.text, start, cursor.at - start);
  }
  if (depth) cursor.fail("expected ')'");
}

void Macros::read_argument(Cursor& cursor, std::string& argument) {
  argument.clear();
  if (alternate && cursor.accept('%')) {
    argument = std::to_string(expressions_.integer(cursor));
  } else if (!alternate || cursor.peek() != '<' || !read_bracketed(cursor, argument)) {
    read_plain_argument(cursor, argument);
  }
}

void Macros::read_arguments(const Macro& macro, Cursor& cursor) {
  const size_t count = macro.parameters.size();
  const std::string_view name = macro.name;
  Place call = cursor.last();
  if (arguments_.size() < count) arguments_.resize(count);
  for (size_t i = 0; i < count; ++i) arguments_[i].clear();
  bool by_name = false;
  for (size_t position = 0; !cursor.at_end(); ++position, cursor.accept(',')) {
    size_t index = position;
    if (std::string_view keyword = read_keyword(cursor); !keyword.empty()) {
      by_name = true;
      index = parameter_index(macro, keyword);
      if (index == count)
        cursor.fail_last("macro " + std::string(name) + " has no parameter " + std::string(keyword));
    } else if (by_name) {
      cursor.fail("an argument by position cannot follow one by name");
    } else if (index >= count) {
      cursor.fail("too many arguments; macro " + std::string(name) + " takes " + std::to_string(count));
    }
    bool is_special = alternate && (cursor.peek() == '%' || cursor.peek() == '<');
    if (macro.parameters[index].is_vararg && !is_special) {
      arguments_[index] = cursor.rest();
    } else {
      read_argument(cursor, arguments_[index]);
    }
  }
  for (size_t i = 0; i < count; ++i) {
    const Macro::Parameter& parameter = macro.parameters[i];
    if (!arguments_[i].empty()) continue;
    if (parameter.is_required)
      throw SourceError{call, "macro " + std::string(name) + " needs its argument " + parameter.name};
    arguments_[i] = parameter.fallback;
  }
}

// Appends one copy of the body to `text_`, with `arguments_` for its parameters.
void Macros::substitute(Macro& macro, bool counts_invocations, Place place) {
  const std::string_view body = macro.body.text;
  input_.charge_bytes(body.size() + 1, place);
  size_t copied = 0;
  auto replace = [&](size_t start, size_t end, std::string_view with) {
    input_.charge_bytes(with.size(), place);
    text_.append(body, copied, start - copied).append(with);
    return copied = end;
  };
  for (size_t at = 0; at < body.size();) {
    if (!alternate && (at = body.find('\\', at)) == npos) break;
    bool is_escaped = body[at] == '\\';
    if (std::string_view rest = body.substr(at + 1); is_escaped && !rest.empty() && !is_name_char(rest[0])) {
      if (rest[0] == '@' && counts_invocations) {
        at = replace(at, at + 2, std::to_string(invocations_));
      } else if (rest[0] == '+') {
        at = replace(at, at + 2, std::to_string(macro.uses));
      } else {
        at = starts_with(rest, "()") ? replace(at, at + 3, "") : at + 1;
      }
      continue;
    }
    size_t start = at + is_escaped, end = name_end(body, start);
    size_t index = end > start ? parameter_index(macro, body.substr(start, end - start)) : npos;
    if (index < macro.parameters.size()) {
      at = replace(at, end + (alternate && end < body.size() && body[end] == '&'), arguments_[index]);
    } else {
      at = std::max(end, at + 1);
    }
  }
  text_.append(body, copied);
  ++macro.uses;
}

void Macros::open(const Macro& macro, Place place) {
  std::string_view text = text_ == macro.body.text ? macro.body.text : input_.keep(text_);
  input_.open_expansion(text, macro.body, 1, macro.name, place);
}

void Macros::invoke(Macro& macro, Cursor& cursor) {
  Place place = cursor.last();
  read_arguments(macro, cursor);
  text_.clear();
  substitute(macro, true, place);
  ++invocations_;
  open(macro, place);
}

// Skips the body. The statement's text may not last through that, so the cursor moves to a copy in `saved`.
Body Macros::repeated_body(Cursor& cursor, std::string& saved) {
  cursor.text = saved = cursor.text;
  return input_.block({".rept", ".rep", ".irp", ".irpc"}, {".endr"}, cursor.last());
}

void Macros::repeat(Cursor& header) {
  std::string saved;
  Cursor cursor = header;
  header.at = header.text.size();
  Place place = cursor.last();
  Macro macro{".rept", {}, repeated_body(cursor, saved)};
  int64_t count = expressions_.integer(cursor);
  if (count < 0) cursor.fail_last("the count is negative: " + std::to_string(count));
  cursor.finish();
  const std::string_view body = macro.body.text;
  size_t bytes = std::min<uint64_t>(count, kMaxExpandedBytes + 1) * (body.size() + 1);
  if (bytes > kMaxExpandedBytes || (body.find("\\+") == npos && body.find("\\()") == npos)) {
    input_.charge_bytes(bytes, place);
    return input_.open_expansion(body, macro.body, count, macro.name, place);
  }
  for (text_.clear(); count--;) substitute(macro, false, place);
  open(macro, place);
}

void Macros::repeat_for_each(Cursor& header, bool by_character) {
  std::string saved, storage;
  Cursor cursor = header;
  header.at = header.text.size();
  Place place = cursor.last();
  Macro macro{by_character ? ".irpc" : ".irp", {}, repeated_body(cursor, saved)};
  macro.parameters.push_back({std::string(cursor.name(storage)), ""});
  cursor.expect(",");
  if (arguments_.empty()) arguments_.resize(1);
  text_.clear();
  if (by_character) {
    read_plain_argument(cursor, storage = "");
    cursor.finish();
    for (char c : storage) {
      arguments_[0] = c;
      substitute(macro, true, place);
    }
  }
  for (; !cursor.at_end(); cursor.accept(',')) {
    read_argument(cursor, arguments_[0]);
    substitute(macro, true, place);
  }
  open(macro, place);
}

}  // namespace gpuasm::source
