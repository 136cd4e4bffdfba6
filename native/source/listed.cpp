// Reads the comments of listings, and keeps branches on their listed targets.
#include "source/listed.hpp"

#include <charconv>

namespace gpuasm::source {
namespace {

constexpr size_t npos = std::string_view::npos;

// Reads the tokens of comments, across line ends.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_(text) {}

  bool accept(std::string_view token) {
    skip_spaces();
    if (!starts_with(text_, token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  // Reads a hexadecimal number with `fewest` to `most` digits.
  bool hex(size_t fewest, size_t most, uint64_t& value) {
    skip_spaces();
    auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), value, 16);
    size_t digits = end - text_.data();
    text_.remove_prefix(digits);
    return error == std::errc() && digits >= fewest && digits <= most;
  }

 private:
  void skip_spaces() {
    while (size_t length = space_length(text_, 0)) text_.remove_prefix(length);
  }

  std::string_view text_;
};

std::string_view first_line(std::string_view text) { return text.substr(0, text.find_first_of("\r\n")); }

// `/*0040*/`, with which `before` ends.
std::optional<int64_t> sass_address(std::string_view before) {
  size_t last = before.find_last_not_of(" \t\xC2\xA0");
  if (last == npos || before[last] != '/') return std::nullopt;
  Scanner scanner(before.substr(std::min(before.rfind("/*", last), last)));
  uint64_t address;
  if (scanner.accept("/*") && scanner.hex(4, 15, address) && scanner.accept("*/")) return address;
  return std::nullopt;
}

ListedWord sass_comments(std::string_view before, std::string_view after) {
  ListedWord listed;
  listed.address = sass_address(before);
  // Most lines end at their terminator. Comments that start on the next line are not theirs.
  if (!starts_with(after, ";") || first_line(after).find("/*") == npos) return listed;
  Scanner scanner(after.substr(1));
  for (int half = 0; half < 2; ++half) {
    uint64_t& bits = listed.word.limb[half];
    if (!scanner.accept("/*") || !scanner.accept("0x") || !scanner.hex(16, 16, bits) || !scanner.accept("*/"))
      return listed;
  }
  listed.size = 16;
  return listed;
}

ListedWord amd_comment(std::string_view comment) {
  Scanner scanner(first_line(comment));
  uint64_t address, word;
  if (!scanner.accept("//") || !scanner.hex(8, 15, address) || !scanner.accept(":")) return {};
  ListedWord listed;
  listed.address = address;
  for (; listed.size < kMaxBytes && scanner.hex(8, 8, word); listed.size += 4)
    listed.word |= Bits::at(8 * listed.size, 32, word);
  return listed;
}

// The address of the first line of `text` that is not blank: that of a symbol, or else of an instruction.
std::optional<int64_t> next_amd_address(std::string_view text) {
  while (size_t length = space_length(text, 0)) text.remove_prefix(length);
  std::string_view line = first_line(text);
  Scanner scanner(line);
  if (uint64_t address; scanner.hex(8, 16, address) && scanner.accept("<")) return address;
  size_t comment = line.find("//");
  return comment == npos ? std::nullopt : amd_comment(line.substr(comment)).address;
}

// The words of `text`, with one space between them.
std::string respaced(std::string_view text) {
  std::string result;
  for (char c : trim(text)) {
    if (!is_space(c)) {
      result += c;
    } else if (result.back() != ' ') {
      result += ' ';
    }
  }
  return result;
}

bool print(Printer& printer, const Bits& word, int size, int64_t address) {
  return printer.decode<Printer::kText | Printer::kSpans>(word.bytes(), size, address) &&
         printer.size == size;
}

// The Target of the word that was printed last, or null.
const Target* printed_target(const Printer& printer) {
  for (const Span& span : printer.spans) {
    if (span.node->kind == Kind::kTarget) return &span.node->as<Target>();
  }
  return nullptr;
}

}  // namespace

ListedWord read_listed_word(const Input& input) {
  std::string_view after = input.after_statement();
  if (input.is_sass()) return sass_comments(input.before_statement(), after);
  return starts_with(after, "//") ? amd_comment(after) : ListedWord{};
}

bool prints_as(Printer& printer, const ListedWord& listed, std::string_view line) {
  return print(printer, listed.word, listed.size, 0) && !printer.has_target &&
         printer.line.trimmed() == respaced(line);
}

bool adopt_listed(Printer& printer, const ListedWord& listed, Encoded& encoded) {
  if (listed.size != encoded.size || !print(printer, encoded.word, encoded.size, 0)) return false;
  const std::string text(printer.line.trimmed());
  Bits word = listed.word;
  if (const Target* target = printed_target(printer)) word = word.with(target->field.mask, encoded.word);
  if (!print(printer, word, listed.size, 0) || printer.line.trimmed() != text) return false;
  encoded.word = word;
  return true;
}

void ListedAddresses::add_line(const ListedWord& listed, size_t start) {
  if (!listed.address) return;
  const int64_t address = *listed.address;
  if (runs_.empty()) restart();
  if (const Run& last = runs_.back(); !last.lines.empty()) {
    // Functions that were pasted without their headings each start at 0.
    bool starts_again = address == 0 && last.lines.front().address == 0;
    if (starts_again || last.section != output_.current_index) restart();
  }
  Run& run = runs_.back();
  run.section = output_.current_index;
  int64_t highest = run.lines.empty() ? address : std::max(address, run.lines.back().highest_so_far);
  const size_t end = output_.sections[run.section].size();
  const size_t listed_size = listed.size ? listed.size : end - start;
  run.lines.push_back({address, wrapping_add(address, listed_size), start, end, highest});
}

void ListedAddresses::add_branch(Printer& printer, const ListedWord& listed, const Encoded& encoded,
                                 int64_t address, Place place) {
  if (!listed.address || !print(printer, encoded.word, encoded.size, address) || !printer.has_target) return;
  const Target& target = *printed_target(printer);
  // What the number in the text means among the listed addresses.
  const int64_t written = wrapping_add(printer.target, target.absolute ? 0 : *listed.address - address);
  if (listed.size) {
    bool is_branch = print(printer, listed.word, listed.size, *listed.address) && printer.has_target;
    if (!is_branch || printer.target != written) return;
  }
  Run& run = runs_.back();
  run.branches.push_back(
      {run.lines.size() - 1, written, &target.field, encoded.size, listed.size != 0, place});
}

void ListedAddresses::restore_zeros(const Input& input, Place place) {
  std::optional<int64_t> next = next_amd_address(input.after_statement());
  bool follows_line = !runs_.empty() && !runs_.back().lines.empty();
  if (next && follows_line && *next >= runs_.back().lines.back().listed_end) {
    Line& last = runs_.back().lines.back();
    output_.start_data(place);
    output_.fill(*next - last.listed_end, {"", 1}, place);
    last.listed_end = *next;
    last.end = output_.current(place).size();
    return;
  }
  const char* problem = "llvm-objdump left out zeros here, and no address tells how many; its -z lists them";
  if (trim(input.after_statement()).empty()) {
    problems_.warning(place, problem);
  } else {
    problems_.doubt(place, problem);
  }
}

// A target is the place between the lines that were listed before it and those that were listed from it on.
std::vector<ListedAddresses::Arrival> ListedAddresses::arrivals(const Run& run) {
  if (run.branches.empty()) return {};
  const std::vector<Line>& lines = run.lines;
  std::vector<int64_t> lowest_from(lines.size() + 1, INT64_MAX);
  for (size_t i = lines.size(); i--;) lowest_from[i] = std::min(lines[i].address, lowest_from[i + 1]);

  std::vector<Arrival> found;
  for (const Branch& branch : run.branches) {
    const int64_t target = branch.listed_target;
    auto is_before = [&](const Line& line) { return line.highest_so_far < target; };
    const size_t next = std::partition_point(lines.begin(), lines.end(), is_before) - lines.begin();
    if (target < lowest_from[0]) continue;
    if (next == lines.size()) {
      if (target == lines.back().listed_end) found.push_back({branch, lines.back().end});
      continue;
    }
    if (next && lines[next - 1].listed_end > target) {  // into the middle of a line
      found.push_back({branch, lines[next - 1].start + (target - lines[next - 1].address)});
      continue;
    }
    bool has_crossed = lowest_from[next] < target;
    bool has_new_lines = next && lines[next - 1].end != lines[next].start;
    found.push_back({branch, has_crossed || has_new_lines ? std::nullopt : std::optional(lines[next].start)});
  }
  return found;
}

std::vector<BranchEnds> ListedAddresses::moved_branches() const {
  std::vector<BranchEnds> moved;
  for (const Run& run : runs_) {
    for (const auto& [branch, target] : arrivals(run)) {
      const Line& line = run.lines[branch.line];
      if (target && int64_t(*target - line.start) != branch.listed_target - line.address)
        moved.push_back({run.section, int64_t(line.start), run.section, int64_t(*target)});
    }
  }
  return moved;
}

void ListedAddresses::resolve() {
  for (const Run& run : runs_) {
    for (const auto& [branch, target] : arrivals(run)) {
      if (!target) {
        problems_.error(
            branch.place,
            "lines were added at this branch's target, or moved across it; give the target a label");
        continue;
      }
      const Field& field = *branch.field;
      const size_t start = run.lines[branch.line].start;
      const int64_t distance = *target - (start + branch.size);
      const uint64_t raw = (distance - field.bias) / field.scale & low_mask(field.width);
      if (field.value_of(raw) != distance) {
        problems_.error(branch.place, "after the edit, this branch cannot reach its target");
        continue;
      }
      char* code = &output_.sections[run.section].bytes[start];
      Bits word = Bits::load(reinterpret_cast<uint8_t*>(code), branch.size);
      if (!branch.may_follow && field.raw(word) != raw) {
        problems_.doubt(branch.place,
                        "the line that is listed at this target lies elsewhere; give it a label, or give the "
                        "listing's first address with --address");
        continue;
      }
      word = word.with(field.mask, field.place(raw));
      std::memcpy(code, word.bytes(), branch.size);
    }
  }
  runs_.clear();
}

}  // namespace gpuasm::source
