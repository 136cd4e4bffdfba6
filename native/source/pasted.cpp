// Recognises headings, function names, address columns and scheduling notes.
#include "source/pasted.hpp"

#include "source/cursor.hpp"

namespace gpuasm::source {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr const char* kFunction = "Function : ";

// Of llvm-objdump, cuobjdump and the debuggers.
bool is_heading(std::string_view text) {
  for (std::string_view start :
       {"Disassembly of section ", "code for sm_", kFunction, "Dump of assembler code ",
        "End of assembler dump", "Fatbin elf code:", "arch = sm_", "code version = ", "host = linux",
        "host = windows", "compile_size = ", "producer = ", "identifier = "}) {
    if (starts_with(text, start)) return true;
  }
  return text.find("file format elf") != npos || (text.size() > 3 && text.find_first_not_of(".=") == npos);
}

// A row number or a part of an address: `12`, `0x7f3a5c0a1200`, `5c0a1200`, `1f0:`, `<+16>:`, `=>`.
bool is_column(std::string_view word) {
  if (word.back() == ':') word.remove_suffix(1);
  if (word == "=>" || (starts_with(word, "<") && word.back() == '>')) return true;
  if (starts_with(word, "0x")) word.remove_prefix(2);
  bool is_hex = std::all_of(word.begin(), word.end(), [](char c) { return digit_value(c) < 16; });
  // FADD and DADD are hexadecimal too.
  return is_hex && !word.empty() && (is_digit(word[0]) || word.size() >= 8);
}

std::string_view without_columns(std::string_view text) {
  while (true) {
    size_t end = text.find_first_of(" \t");
    if (end == npos || !is_column(text.substr(0, end))) return text;
    text = trim(text.substr(end));
  }
}

// Newer listings end a line with its scheduling, as in `&req={0} &wr=0x2 ?trans1`.
std::string_view without_notes(std::string_view text) {
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    bool is_note = text[at] == '?' || (text[at] == '&' && text.find('=', at) != npos);
    if (is_note && is_space(text[at - 1]) && is_letter(text[at + 1])) return trim(text.substr(0, at));
  }
  return text;
}

}  // namespace

std::optional<std::string> with_plain_spaces(std::string_view statement) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  size_t at = statement.find(kNoBreakSpace);
  if (at == npos) return std::nullopt;
  std::string plain(statement);
  for (; at != npos; at = plain.find(kNoBreakSpace, at)) plain[at] = plain[at + 1] = ' ';
  return plain;
}

Pasted read_pasted(std::string_view statement, bool is_sass) {
  if (is_heading(statement)) return {Pasted::kHeading, {}, starts_with(statement, kFunction)};
  if (statement.back() == ':') {
    // `0000000000001000 <saxpy>:`, or Compiler Explorer's `saxpy(float*, int):`.
    std::string_view name = statement.substr(0, statement.size() - 1);
    if (name.size() > 2 && name.front() == '<' && name.back() == '>')
      return {Pasted::kLabel, name.substr(1, name.size() - 2)};
    size_t open = name.find(" <");
    if (open != npos && open && name.back() == '>' && is_column(name.substr(0, open))) {
      return {Pasted::kLabel, name.substr(open + 2, name.size() - open - 3)};
    }
    if (name.find('(') != npos && name.find(')') != npos) return {Pasted::kLabel, name};
  }
  std::string_view text = without_columns(statement);
  if (is_sass) text = without_notes(text);
  return {text.size() < statement.size() ? Pasted::kInstruction : Pasted::kUnknown, text};
}

}  // namespace gpuasm::source
