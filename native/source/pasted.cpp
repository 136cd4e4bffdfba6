// Recognises headings, function names, address columns and scheduling notes.
#include "source/pasted.hpp"

#include <charconv>

#include "source/cursor.hpp"

namespace gpuasm::source {
namespace {

constexpr size_t npos = std::string_view::npos;

// Whether `text` starts with one of the lower-case `starts`, in any letter case.
bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  auto is_start = [&](std::string_view start) { return equals_folded(text.substr(0, start.size()), start); };
  return std::any_of(starts.begin(), starts.end(), is_start);
}

// The headings after which addresses count from a new origin.
bool starts_code(std::string_view text) {
  return starts_with_any(text, {"function : ", "disassembly of section ", "dump of assembler code "});
}

// Of llvm-objdump, cuobjdump and the debuggers, and the shell's line that ran one of them.
bool is_heading(std::string_view text) {
  bool is_rule = text.size() > 3 && text.find_first_not_of(".=") == npos;
  return is_rule || starts_code(text) || text.find("file format elf") != npos ||
         starts_with_any(text, {"code for sm_", "end of assembler dump", "fatbin elf code:", "arch = sm_",
                                "code version = ", "host = linux", "host = windows", "compile_size = ",
                                "producer = ", "identifier = ", "cuobjdump ", "nvdisasm ", "$ "});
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

// Takes the columns off `pasted.text`. Nsight Compute splits an address into two of eight digits.
void read_columns(Pasted& pasted) {
  constexpr size_t kAddressDigits = 8;
  while (true) {
    size_t end = pasted.text.find_first_of(" \t");
    std::string_view word = pasted.text.substr(0, end);
    if (end == npos || !is_column(word)) return;
    pasted.text = trim(pasted.text.substr(end));
    if (starts_with(word, "0x")) word.remove_prefix(2);
    uint64_t value = 0;
    size_t digits = std::from_chars(word.data(), word.data() + word.size(), value, 16).ptr - word.data();
    if (digits < kAddressDigits) continue;
    uint64_t upper_half = digits == kAddressDigits ? pasted.address.value_or(0) : 0;
    pasted.address = (upper_half << 32 | value) & low_mask(62);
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

Pasted read_pasted(std::string_view statement, bool is_sass) {
  if (is_heading(statement)) return {Pasted::kHeading, {}, starts_code(statement)};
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
  Pasted pasted{Pasted::kUnknown, statement};
  read_columns(pasted);
  if (is_sass) pasted.text = without_notes(pasted.text);
  if (pasted.text.size() < statement.size()) pasted.kind = Pasted::kInstruction;
  return pasted;
}

}  // namespace gpuasm::source
