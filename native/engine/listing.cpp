#include "engine/listing.hpp"

#include <array>
#include <stdexcept>
#include <utility>

#include "engine/encoder.hpp"
#include "engine/memo.hpp"
#include "engine/printer.hpp"

namespace gpuasm {
namespace {

constexpr std::string_view kIndent = "    ", kPlaceholder = "__operand";
constexpr size_t kGuardWidth = 6, kCommentedGuardWidth = 19, kDumpCommentColumn = 60;

void append_hex(uint64_t value, int digits, std::string& out) {
  char text[16];
  int start = sizeof text;
  for (; value || digits > 0; value >>= 4, --digits) text[--start] = "0123456789abcdef"[value & 15];
  out.append(text + start, sizeof text - start);
}

// Writes the low `bytes` of `value` in capitals, and returns their end.
char* write_hex(uint64_t value, int bytes, char* out) {
  static constexpr auto kPairs = [] {
    std::array<char, 512> pairs{};
    for (int i = 0; i < 512; ++i) pairs[i] = "0123456789ABCDEF"[i % 2 ? i / 2 % 16 : i / 32];
    return pairs;
  }();
  for (; bytes--; out += 2) std::memcpy(out, &kPairs[2 * (value >> 8 * bytes & 255)], 2);
  return out;
}

uint32_t dword(std::string_view code, size_t at) {
  uint32_t value = 0;
  if (code.size() - at >= sizeof value) {
    std::memcpy(&value, code.data() + at, sizeof value);  // a fixed size needs no call
  } else {
    std::memcpy(&value, code.data() + at, code.size() - at);
  }
  return value;
}

// Reads numbers, and the placeholder as a symbol with a known value.
struct PlaceholderEvaluator : Evaluator {
  int64_t stands_for = 0;

  size_t read(std::string_view text, const Syntax&, bool, Value& value) override {
    if (text.substr(0, kPlaceholder.size()) != kPlaceholder) return read_number(text, value);
    value = {Value::kSymbolic, true, stands_for};
    return kPlaceholder.size();
  }
};

// How a word must be written to assemble to itself.
struct Recipe {
  bool possible = false, is_explicit = false;
  Bits annotation;
};

// An instruction's line, without what depends on its address. Its text is right behind it.
struct Body {
  uint16_t size, length;
  // Where the text of a branch has a gap for its target's label, and the distance to that target.
  uint16_t gap = kNoGap;
  int32_t distance = 0;

  static constexpr uint16_t kNoGap = UINT16_MAX;

  std::string_view text() const { return {reinterpret_cast<const char*>(this + 1), length}; }
};

// Looks up rising addresses in a map.
class Cursor {
 public:
  Cursor(const Marks::Map& map, int64_t start) : at_(map.lower_bound(start)), end_(map.end()) {}

  const std::string* at(int64_t address) {
    return first_from(address) == address && at_ != end_ ? &at_->second : nullptr;
  }
  int64_t first_from(int64_t address) {
    while (at_ != end_ && at_->first < address) ++at_;
    return at_ == end_ ? INT64_MAX : at_->first;
  }

 private:
  Marks::Map::const_iterator at_, end_;
};

class Lister {
 public:
  Lister(const Engine& engine, int64_t start, Style style, const Marks& marks, std::string& out)
      : engine_(engine),
        syntax_(engine.syntax()),
        style_(style),
        marks_(marks),
        printer_(engine),
        encoder_(engine),
        before_(marks.before, start),
        operands_(marks.operands, start),
        after_(marks.after, start),
        trailers_(marks.trailers, start),
        out_(out) {}

  void list(std::string_view code, int64_t address) {
    Memo<Body> memo(engine_, code.size(), int(style_));
    for (; !code.empty(); code.remove_prefix(size_), address += size_) {
      auto* bytes = reinterpret_cast<const uint8_t*>(code.data());
      address_ = address;
      if (const std::string* lines = before_.at(address)) put_lines(*lines);
      int64_t next_mark = before_.first_from(address + 1);
      const std::string* operand = operands_.at(address);
      const Body* known = operand ? nullptr : memo.find(bytes, code.size());
      if (known && address + known->size <= next_mark && put_known(*known, code)) continue;
      const size_t reach = decode(code);
      if (address + int64_t(size_) > next_mark) form_ = nullptr;
      if (!form_ || !put_instruction(operand)) {
        put_data();
        continue;
      }
      if (!known && !operand) remember(memo, code, reach);
      end_line();
    }
    if (const std::string* lines = before_.at(address)) put_lines(*lines);
  }

  void rehearse(std::string_view code) {
    Memo<Body> memo(engine_, code.size(), int(style_));
    for (; !code.empty(); code.remove_prefix(size_), address_ += size_) {
      if (const Body* known = memo.find(reinterpret_cast<const uint8_t*>(code.data()), code.size())) {
        size_ = known->size;
        continue;
      }
      out_.clear();
      const size_t reach = decode(code);
      if (form_ && put_instruction(nullptr)) remember(memo, code, reach);
    }
  }

 private:
  // Makes the start of `code` the item at hand, and gives the number of bytes that decided what it is.
  size_t decode(std::string_view code) {
    auto* bytes = reinterpret_cast<const uint8_t*>(code.data());
    form_ = is_source() ? printer_.decode<Printer::kNothing>(bytes, code.size(), address_)
                        : printer_.decode<Printer::kText>(bytes, code.size(), address_);
    item_ = code.substr(0, form_ ? printer_.size : syntax_.unit);
    word_ = printer_.word;
    size_ = item_.size();
    return printer_.reach;
  }

  // Lines that end in a label and a space leave the last of them open for the item.
  void put_lines(const std::string& lines) {
    out_ += lines;
    has_open_line_ = lines.size() > 1 && lines.compare(lines.size() - 2, 2, ": ") == 0;
    if (!lines.empty() && lines.back() != '\n' && !has_open_line_) out_ += '\n';
  }

  // False for a branch whose target has no label.
  bool put_known(const Body& body, std::string_view code) {
    size_ = body.size;
    item_ = code.substr(0, size_);
    if (body.gap == Body::kNoGap) {
      start_line();
      out_.append(body.text());
      end_line();
      return true;
    }
    auto label = marks_.labels.find(uint64_t(address_) + body.distance);
    if (label == marks_.labels.end()) return false;
    start_line();
    out_.append(body.text().substr(0, body.gap));
    put_label(label->second);
    out_.append(body.text().substr(body.gap));
    end_line();
    return true;
  }

  // Keeps the line that `put_instruction` has just left open.
  void remember(Memo<Body>& memo, std::string_view code, size_t reach) {
    std::string_view text = std::string_view(out_).substr(body_start_);
    if (text.size() >= Body::kNoGap) return;
    Body body{uint16_t(size_), 0};
    if (printer_.has_target) {
      int64_t distance = uint64_t(printer_.target) - address_;
      if (printer_.target < 0 || distance != int32_t(distance)) return;
      body.gap = target_start_ - body_start_;
      body.distance = distance;
      text = trial_.assign(text).erase(body.gap, target_end_ - target_start_);
    }
    body.length = text.size();
    memo.keep(reinterpret_cast<const uint8_t*>(code.data()), code.size(), reach, body, text);
  }

  void put_label(std::string_view name) {
    out_.append(syntax_.label_open).append(name).append(syntax_.label_close);
  }

  bool is_source() const { return style_ == Style::kExact || style_ == Style::kPlain; }

  // Leaves the line open.
  bool put_instruction(const std::string* operand) {
    prefix_ = style_ == Style::kExact ? print_prefix() : "";
    Recipe recipe = is_source() ? find_recipe(operand) : Recipe{true, false, {}};
    if (!recipe.possible) return false;
    if (operand && !is_source()) print(recipe, true);

    start_line();
    out_ += prefix_;
    std::string_view text = printer_.line.trimmed();
    if (syntax_.prefix && style_ != Style::kPlain) {
      size_t guard = printer_.mnemonic_start;
      size_t width = style_ == Style::kExact ? kGuardWidth : kCommentedGuardWidth;
      out_.append(guard < width ? width - guard : 1, ' ');
    }
    if (operand) {
      splice(text, number_.start, number_.end, *operand, out_);
    } else if (printer_.has_target) {
      put_branch(text);
    } else {
      out_ += text;
    }
    if (recipe.annotation.any()) put_annotation(recipe.annotation, out_);
    out_ += syntax_.terminator;
    return true;
  }

  void put_branch(std::string_view text) {
    out_ += text.substr(0, printer_.target_start);
    target_start_ = out_.size();
    if (auto label = marks_.labels.find(printer_.target); label != marks_.labels.end()) {
      put_label(label->second);
    } else {
      out_ += text.substr(printer_.target_start, printer_.target_end - printer_.target_start);
    }
    target_end_ = out_.size();
    out_ += text.substr(std::min(printer_.target_end, text.size()));
  }

  // Data is cut wherever lines must go before a part of it.
  void put_data() {
    if (operands_.at(address_)) fail("is no instruction that can take a symbol");
    for (std::string_view rest = item_; !rest.empty();) {
      item_ = rest.substr(0, uint64_t(before_.first_from(address_ + 1)) - address_);
      start_line();
      append_data(item_, out_);
      if (form_ && printer_.walk<Printer::kText>(*form_, form_->root, word_, address_) == Printer::kPrinted) {
        out_.append("  // ").append(printer_.line.trimmed());
      }
      end_line(/*is_data=*/true);
      rest.remove_prefix(item_.size());
      address_ += item_.size();
      if (const std::string* lines = rest.empty() ? nullptr : before_.at(address_)) put_lines(*lines);
    }
  }

  void start_line() {
    line_start_ = out_.size();
    if (style_ == Style::kCommented) {
      out_ += "        /*";
      append_hex(address_, 4, out_);
      out_ += "*/";
    } else if (!std::exchange(has_open_line_, false)) {
      out_ += style_ == Style::kExact ? kIndent : "\t";
    }
    body_start_ = out_.size();
  }

  void end_line(bool is_data = false) {
    if (style_ == Style::kDump) {
      char tail[kDumpCommentColumn + 24 + 9 * kMaxBytes / 4];
      size_t length = out_.size() - line_start_;
      std::memset(tail, ' ', sizeof tail);
      char* at = tail + (length < kDumpCommentColumn ? kDumpCommentColumn - length : 1);
      at[0] = at[1] = '/';
      at = write_hex(address_, address_ >> 48 ? 8 : 6, at + 3);
      *at++ = ':';
      for (size_t i = 0; i < item_.size(); i += 4) at = write_hex(dword(item_, i), 4, at + 1);
      out_.append(tail, at - tail);
    }
    const std::string* trailer = trailers_.at(address_ + item_.size());
    if (trailer && !is_data) out_.append(" ").append(*trailer);
    if (const std::string* text = after_.at(address_)) out_ += *text;
    out_ += '\n';
    if (trailer && is_data) put_lines(*trailer);
  }

  std::string_view print_prefix() {
    if (!syntax_.prefix) return "";
    auto result = printer_.walk<Printer::kText>(*form_, syntax_.prefix, word_ | kExact, address_);
    return result == Printer::kPrinted ? printer_.line.trimmed() : "";
  }

  static void put_annotation(const Bits& bits, std::string& out) {
    out += " {xor=0x";
    int top = bits.limb[2] ? 2 : bits.limb[1] ? 1 : 0;
    for (int i = top; i >= 0; --i) append_hex(bits.limb[i], i == top ? 1 : 16, out);
    out += '}';
  }

  static void splice(std::string_view text, size_t start, size_t end, std::string_view part,
                     std::string& out) {
    out.append(text.substr(0, start)).append(part).append(text.substr(std::min(end, text.size())));
  }

  // Leaves the text in the printer and, if `find_number`, the span of the widest number in `number_`.
  bool print(const Recipe& recipe, bool find_number) {
    Bits word =
        word_ | (style_ == Style::kExact ? kExact : Bits{}) | (recipe.is_explicit ? kExplicit : Bits{});
    if (!find_number)
      return printer_.walk<Printer::kText>(*form_, form_->root, word, address_) == Printer::kPrinted;
    if (printer_.walk<Printer::kText | Printer::kSpans>(*form_, form_->root, word, address_)) return false;
    int widest = 0;
    for (const Span& span : printer_.spans) {
      Kind kind = span.node->kind;
      if (kind != Kind::kNumber && kind != Kind::kLiteral && kind != Kind::kTarget) continue;
      const int width = span.node->as<FieldNode>().field.width;
      if (width < widest) continue;
      widest = width;
      number_ = span;
    }
    if (!widest) fail("prints no number that a symbol can stand for");
    return true;
  }

  // The first of these that gives the word back: its text, its explicit text, either with an annotation.
  // It leaves that text in the printer.
  Recipe find_recipe(bool with_operand) {
    Recipe recipes[2] = {{true, false, {}}, {true, true, {}}};
    for (Recipe& recipe : recipes) {
      recipe.possible = assembles(recipe, with_operand);
      recipe.annotation = (encoded_.word ^ word_) & ~kModes;
      if (recipe.possible && !recipe.annotation.any()) return recipe;
    }
    if (style_ == Style::kPlain) return {};
    if (recipes[1].annotation.count() < recipes[0].annotation.count()) std::swap(recipes[0], recipes[1]);
    for (const Recipe& recipe : recipes) {
      if (recipe.possible && assembles(recipe, with_operand)) return recipe;
    }
    return {};
  }

  // Whether the line assembles to a word of the same size, which it leaves in `encoded_`.
  bool assembles(const Recipe& recipe, bool with_operand) {
    trial_.assign(prefix_).push_back(' ');
    if (!print(recipe, with_operand)) return false;
    if (with_operand) {
      splice(printer_.line.trimmed(), number_.start, number_.end, kPlaceholder, trial_);
      evaluator_.stands_for = number_.value;
    } else {
      trial_ += printer_.line.trimmed();
    }
    if (recipe.annotation.any()) put_annotation(recipe.annotation, trial_);
    return encoder_.encode(trial_, address_, evaluator_, encoded_) && size_t(encoded_.size) == item_.size();
  }

  [[noreturn]] void fail(const char* why) const {
    std::string message = "the word at 0x";
    append_hex(address_, 1, message);
    throw std::invalid_argument(message + " " + why);
  }

  const Engine& engine_;
  const Syntax& syntax_;
  const Style style_;
  const Marks& marks_;
  Printer printer_;
  Encoder encoder_;
  PlaceholderEvaluator evaluator_;
  Encoded encoded_;
  Cursor before_, operands_, after_, trailers_;
  std::string& out_;
  std::string prefix_, trial_;
  size_t line_start_ = 0, body_start_ = 0, target_start_ = 0, target_end_ = 0;  // in `out_`
  bool has_open_line_ = false;

  // The item being listed.
  std::string_view item_;
  size_t size_ = 0;
  const Form* form_ = nullptr;
  Bits word_;
  int64_t address_ = 0;
  Span number_{};
};

}  // namespace

void Marks::add_labels(const std::vector<int64_t>& addresses, std::string_view prefix) {
  for (int64_t address : addresses) {
    std::string& name = labels[address] = prefix;
    append_hex(address, 1, name);
    before[address].append(name).append(":\n");
  }
}

void append_data(std::string_view code, std::string& out) {
  out += data_directive(code);
  if (!code.empty()) out += ' ';
  append_values(code, out);
}

void append_values(std::string_view code, std::string& out) {
  size_t step = code.size() % 4 ? 1 : 4;
  for (size_t at = 0; at < code.size(); at += step) {
    out += at ? ", 0x" : "0x";
    append_hex(dword(code.substr(at, step), 0), 2 * step, out);
  }
}

void render(const Engine& engine, std::string_view code, int64_t address, Style style, const Marks& marks,
            std::string& out) {
  const size_t likely = out.size() + code.size() * (style == Style::kDump ? 20 : 6);
  if (likely > out.capacity()) out.reserve(likely);
  Lister(engine, address, style, marks, out).list(code, address);
}

void rehearse(const Engine& engine, std::string_view code) {
  const Marks none;
  std::string line;
  Lister(engine, 0, Style::kExact, none, line).rehearse(code);
}

}  // namespace gpuasm
