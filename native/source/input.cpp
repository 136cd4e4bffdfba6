// Splits text into statements, and maps places back to lines.
#include "source/input.hpp"

#include "source/search.hpp"

namespace gpuasm::source {
namespace {

constexpr size_t npos = std::string_view::npos;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kChunkBytes = 1 << 20;
constexpr int kMaxSelfInclusions = 20;  // a guard such as `.ifndef` may end the circle

// The next byte that may end a statement, or start a comment, a string or a wide space.
size_t next_stop(std::string_view text, size_t at) {
  return find_any<'\n', '\r', ';', '/', '"', '\'', '(', '\xC2', '\xE2'>(text, at);
}

size_t line_end(std::string_view text, size_t at) { return find_any<'\n', '\r'>(text, at); }

size_t next_line(std::string_view text, size_t at) {
  at = line_end(text, at);
  return at + 1 + starts_with(text.substr(at), "\r\n");
}

size_t skip_blanks(std::string_view text, size_t at) {
  while (at < text.size() && (text[at] == ' ' || text[at] == '\t')) ++at;
  return at;
}

// The length of the character constant at `at`, or 1 if the quote opens none.
size_t character_length(std::string_view text, size_t at) {
  size_t length = at + 1 < text.size() && text[at + 1] == '\\' ? 4 : 3;
  return at + length <= text.size() && text[at + length - 1] == '\'' && text[at + length - 2] != '\n' ? length
                                                                                                      : 1;
}

bool is_among(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::any_of(words.begin(), words.end(),
                     [&](std::string_view word) { return equals_folded(name, word); });
}

// Whether `comment`, which starts with `#`, is a line that C's preprocessor would act on.
bool is_for_preprocessor(std::string_view comment) {
  Cursor cursor{comment.substr(1), {}};
  if (!is_letter(cursor.ahead())) return false;
  std::string_view name = cursor.bare_name();
  return name == "define" || name == "include" || name == "if" || name == "ifdef" || name == "ifndef";
}

}  // namespace

Input::Input(Problems& problems) : problems_(problems) {
  frames_.reserve(2);
  frames_.push_back({"", "<source>", {}, {}, 0});
}

void Input::push(const Frame& frame, size_t count) {
  if (stack_.size() > kMaxDepth) {
    problems_.refuse(frame.parent, "macros, repeats and includes nest deeper than the limit of " +
                                       std::to_string(kMaxDepth));
  }
  stack_.push_back({static_cast<uint32_t>(frames_.size()), 0, count - 1});
  frames_.push_back(frame);
}

void Input::open_file(std::string_view text, std::string_view name, Place included_at) {
  if (starts_with(text, kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (frames_.size() == 1) frames_[0].name = name;  // a message without a place names the main file
  auto is_same = [&](const Open& open) { return frames_[open.frame].text.data() == text.data(); };
  if (std::count_if(stack_.begin(), stack_.end(), is_same) > kMaxSelfInclusions) {
    problems_.refuse(included_at, std::string(name) + " includes itself without end");
  }
  bool is_text = text.substr(0, 4096).find('\0') == npos;
  bool fits = text.size() <= kMaxFileBytes;
  push({is_text && fits ? text : "", name, included_at, {}, 0}, 1);
  Place start = Place::in(stack_.back().frame, 0);
  if (!is_text) problems_.refuse(start, "this is not UTF-8 text");
  if (!fits)
    problems_.refuse(start, "the file passes the limit of " + std::to_string(kMaxFileBytes >> 30) + " GiB");
  if (in_expansion()) charge_bytes(text.size(), included_at);
}

void Input::open_expansion(std::string_view text, const Body& body, size_t count, std::string_view name,
                           Place call) {
  if (text.empty() || !count) return;
  push({text, name, call, body.place, static_cast<uint32_t>(body.text.size())}, count);
}

bool Input::leave_expansion() {
  for (size_t index = stack_.size(); index--;) {
    if (frames_[stack_[index].frame].origin.frame()) {
      stack_.resize(index);
      return true;
    }
  }
  return false;
}

std::string_view Input::lasting(std::string_view text) {
  return !stack_.empty() && holds(frames_[stack_.back().frame].text, text) ? text : keep(text);
}

std::string_view Input::keep(std::string_view text) {
  if (kept_.empty() || kept_.front().capacity() - kept_.front().size() < text.size()) {
    size_t grown = kept_.empty() ? 256 : std::min(4 * kept_.front().capacity(), kChunkBytes);
    kept_.emplace_front().reserve(std::max(grown, text.size()));
  }
  std::string& chunk = kept_.front().append(text);
  return std::string_view(chunk).substr(chunk.size() - text.size());
}

void Input::charge_bytes(size_t bytes, Place place) {
  if (bytes > kMaxExpandedBytes - bytes_) {
    problems_.refuse(place, "macros, repeats and includes expand past the limit of " +
                                std::to_string(kMaxExpandedBytes >> 20) + " MiB");
  }
  bytes_ += bytes;
}

void Input::refuse_statements(Place place) {
  problems_.refuse(place, "macros, repeats and includes expand past the limit of " +
                              std::to_string(kMaxExpandedStatements) + " statements");
}

bool Input::next(Cursor& statement) {
  while (!stack_.empty()) {
    Open& open = stack_.back();
    if (next_in(open, statement)) {
      charge_statements(1, statement.whole());
      return true;
    }
    if (open.repeats) {
      --open.repeats;
      open.at = 0;
    } else {
      stack_.pop_back();
    }
  }
  return false;
}

// The end of the block comment that opens at `at`, or `at` if none does.
size_t Input::comment_end(std::string_view text, size_t at, uint32_t frame) {
  if (at + 1 >= text.size() || text[at + 1] != '*') return at;
  if (text[at] != '/' && !(is_sass_ && text[at] == '(')) return at;
  char closer = text[at] == '/' ? '/' : ')';
  for (size_t end = at + 3; end < text.size(); ++end) {
    if (text[end] == closer && text[end - 1] == '*') return end + 1;
  }
  problems_.error(Place::in(frame, 0).part(at, 2), "this comment has no end");
  return text.size();
}

bool Input::next_in(Open& open, Cursor& statement) {
  const std::string_view text = frames_[open.frame].text;
  size_t at = open.at;
  while (true) {
    while (size_t length = space_length(text, at)) at += length;
    if (at >= text.size()) {
      open.at = text.size();
      return false;
    }
    char c = text[at];
    if (c == ';' && is_sass_) {
      ++at;
    } else if (c == ';' || c == '#' || (c == '/' && starts_with(text.substr(at), "//"))) {
      if (c == '#' && !has_met_preprocessor_ && is_for_preprocessor(text.substr(at))) {
        has_met_preprocessor_ = true;
        problems_.doubt(Place::in(open.frame, at).part(0, 1),
                        "no C preprocessor runs, so this line and any like it would be comments; "
                        "pass the source through one first, or put a space after the #");
      }
      at = line_end(text, at);
    } else if (size_t end = comment_end(text, at, open.frame); end != at) {
      at = end;
    } else {
      break;
    }
  }

  const size_t start = at;
  size_t end, copied = start;  // `blanked_` holds the text before `copied`
  blanked_.clear();
  auto blank_up_to = [&](size_t after) {
    blanked_.append(text, copied, at - copied).append(after - at, ' ');
    copied = at = after;
  };
  while (true) {
    end = at = next_stop(text, at);
    if (at >= text.size() || text[at] == '\n' || text[at] == '\r') break;
    char c = text[at];
    if (c == ';' && is_sass_) {
      at = skip_blanks(text, at + 1);
      if (at >= text.size() || text[at] != '{') break;  // an annotation may follow the terminator
    } else if (c == ';' || starts_with(text.substr(at), "//")) {
      at = line_end(text, at);
      break;
    } else if (c == '"') {
      size_t closed = string_end(text, at);
      at = closed != npos ? closed : line_end(text, at);
    } else if (c == '\'') {
      at += character_length(text, at);
    } else if (size_t after = comment_end(text, at, open.frame); after != at) {
      blank_up_to(after);
    } else if (size_t length = wide_space_length(text, at)) {
      blank_up_to(at + length);
    } else {
      ++at;
    }
  }
  open.at = at;
  before_ = text.substr(0, start);
  after_ = text.substr(end);
  std::string_view line = text.substr(start, end - start);
  if (copied != start) line = blanked_.append(text, copied, end - copied);
  statement = Cursor{trim(line), Place::in(open.frame, start)};
  return true;
}

Body Input::block(std::initializer_list<std::string_view> starts,
                  std::initializer_list<std::string_view> ends, Place opened_at) {
  Open& open = stack_.back();
  size_t start = open.at, depth = 0;
  for (Cursor statement; next_in(open, statement);) {
    std::string_view name = statement.bare_name();
    if (is_among(name, starts)) ++depth;
    if (is_among(name, ends) && !depth--) {
      size_t end = statement.place.offset();
      return {frames_[open.frame].text.substr(start, end - start), Place::in(open.frame, start)};
    }
  }
  throw SourceError{opened_at, "this block has no " + std::string(*ends.begin())};
}

Body Input::raw_block(std::string_view end, Place opened_at) {
  if (!stack_.empty()) {
    Open& open = stack_.back();
    const std::string_view text = frames_[open.frame].text;
    size_t start = std::min(next_line(text, open.at), text.size());
    for (size_t line = start, stop; line < text.size(); line = next_line(text, stop)) {
      stop = line_end(text, line);
      Cursor cursor{text.substr(line, stop - line), {}};
      while (size_t length = space_length(cursor.text, cursor.at)) cursor.at += length;
      if (cursor.accept(end)) {
        open.at = line + cursor.at;
        return {text.substr(start, line - start), Place::in(open.frame, start)};
      }
    }
    open.at = text.size();
  }
  throw SourceError{opened_at, "this block has no " + std::string(end)};
}

size_t Input::lines_before(Place place) {
  std::vector<uint32_t>& newlines = newlines_[place.frame()];
  std::string_view text = frames_[place.frame()].text;
  // Lines are counted only as far as a place has been asked for.
  for (size_t at = newlines.empty() ? 0 : newlines.back() + 1; at <= std::min(place.offset(), text.size());) {
    at = next_line(text, at);
    if (at <= text.size()) newlines.push_back(at - 1);
  }
  return std::lower_bound(newlines.begin(), newlines.end(), place.offset()) - newlines.begin();
}

Place Input::outside_expansions(Place place) const {
  while (frames_.at(place.frame()).origin.frame()) place = frames_[place.frame()].parent;
  return place;
}

Location Input::locate(Place place) {
  if (place.frame() >= frames_.size()) place = {};
  const Frame& frame = frames_[place.frame()];
  Location location;
  size_t at = std::min(place.offset(), frame.text.size());
  size_t start = at ? frame.text.find_last_of("\r\n", at - 1) + 1 : 0;
  location.line = frame.text.substr(start, line_end(frame.text, at) - start);
  location.column = at - start;
  location.parent = frame.parent;
  location.cause =
      frame.origin.frame() ? "in this expansion of " + std::string(frame.name) : "included from here";

  // Substitution keeps lines, so a line of an expansion is that line of its body.
  while (frames_[place.frame()].origin.frame()) {
    const Frame& expansion = frames_[place.frame()];
    size_t body_lines =
        lines_before(expansion.origin.part(expansion.period, 0)) - lines_before(expansion.origin);
    size_t lines = lines_before(place);
    // A body starts at the end of its directive's line, so each copy's first newline leads into line 1.
    location.number += body_lines && lines ? (lines - 1) % body_lines + 1 : 0;
    place = expansion.origin;
  }
  location.number += lines_before(place);
  location.file = frames_[place.frame()].name;
  return location;
}

}  // namespace gpuasm::source
