// Finds the names in a line, and spells them as registers.
#include "source/names.hpp"

#include <charconv>
#include <utility>

namespace gpuasm::source {
namespace {

// The two halves of an AMD dual instruction must take their registers from different ones of these.
constexpr int kBanks = 4;

bool is_word_char(char c) { return is_name_char(c) && c != '.'; }

size_t word_end(std::string_view text, size_t at) {
  while (at < text.size() && is_word_char(text[at])) ++at;
  return at;
}

bool is_same_word(std::string_view lower_case, std::string_view word) {
  return std::equal(lower_case.begin(), lower_case.end(), word.begin(), word.end(),
                    [](char a, char b) { return a == lower(b); });
}

// Whether two brackets follow each other here, as in `c[0x0][0x10]` and `desc[UR4][R2.64]`.
bool has_two_brackets(Cursor cursor) {
  if (!cursor.accept('[')) return false;
  for (int depth = 1; depth && cursor.at < cursor.text.size(); ++cursor.at)
    depth += (cursor.ahead() == '[') - (cursor.ahead() == ']');
  return cursor.peek() == '[';
}

}  // namespace

bool Names::find_in(const Cursor& line) {
  line_ = line.text;
  place_ = line.place;
  mentions_.clear();
  physical_.clear();
  line_stand_ins_ = std::exchange(stand_ins, {});
  Cursor cursor{line.text, line.place};
  if (cursor.peek() == '[') cursor.at = std::min(line_.find(']'), line_.size());  // a scheduling prefix
  bool is_guard = false, is_past_mnemonic = false;
  std::string_view mnemonic;
  while (cursor.at < line_.size()) {
    const size_t start = cursor.at;
    const char next = cursor.ahead();
    if (next == '`' || next == '"') {
      cursor.at = std::min(line_.find(next == '`' ? ')' : '"', start + 1), line_.size()) + 1;
    } else if (!is_word_char(next)) {
      is_guard |= next == '@' && !is_past_mnemonic;
      ++cursor.at;
    } else {
      cursor.at = word_end(line_, start);
      const bool is_suffix = start && (line_[start - 1] == '.' || (line_[start - 1] == '@' && !is_guard));
      if ((is_past_mnemonic || is_guard) && !is_suffix && !is_digit(next)) read_word(cursor, start);
      if (!is_past_mnemonic && !is_guard) mnemonic = line_.substr(start, cursor.at - start);
      is_past_mnemonic |= !is_guard;
      is_guard = false;
    }
  }
  if (implies_carries) imply_carries(mnemonic);
  if (!descriptor.name.empty()) imply_descriptor(mnemonic);
  return !mentions_.empty();
}

// An address such as `[R2.64+0x10]` takes a descriptor, unless it adds a uniform register.
void Names::imply_descriptor(std::string_view mnemonic) {
  auto is_mnemonic = [&](const std::string& known) { return is_same_word(known, mnemonic); };
  const auto found = declared.find(descriptor.name);
  if (found == declared.end() ||
      std::none_of(descriptor.mnemonics.begin(), descriptor.mnemonics.end(), is_mnemonic))
    return;
  const Name& name = found->second;
  const bool has_uniform = std::any_of(physical_.begin(), physical_.end(),
                                       [&](const Row& row) { return row.file == name.file; }) ||
                           std::any_of(mentions_.begin(), mentions_.end(), [&](const Mention& each) {
                             return each.name && each.name->file == name.file;
                           });
  const size_t first_bracket = line_.find('[', mnemonic.data() - line_.data());
  const size_t suffix = line_.find(".64", first_bracket);
  if (has_uniform || suffix == line_.npos) return;

  size_t at = suffix;
  if (descriptor.is_hidden) {
    at = std::min(line_.find(';'), line_.size());
  } else {
    for (int depth = 1; depth && at > first_bracket;) {
      --at;
      depth += (line_[at] == ']') - (line_[at] == '[');
    }
  }
  Mention implied{at, at, &name, {}, 0, name.length};
  implied.before = descriptor.is_hidden ? " {desc=" : "desc[";
  implied.after = descriptor.is_hidden ? "}" : "]";
  add_implied(implied);
}

void Names::imply_carries(std::string_view mnemonic) {
  constexpr int kCarries = 2;
  const bool is_uniform = is_same_word("uiadd3", mnemonic);
  if (!is_uniform && !is_same_word("iadd3", mnemonic)) return;
  const std::string_view prefix = is_uniform ? "up" : "p";
  const int predicates = file_of(prefix);
  auto is_predicate = [&](size_t start) {
    std::string_view word = line_.substr(start, word_end(line_, start) - start);
    const auto found = declared.find(std::string(word));
    if (found != declared.end()) return found->second.file == predicates;
    const bool is_indexed = line_.substr(start + word.size(), 1) == "[";
    if (!is_indexed && !word.empty()) word.remove_suffix(1);  // its digit, or the T of PT
    return is_same_word(prefix, word);
  };
  int given = 0;
  size_t comma = line_.find(',', mnemonic.data() - line_.data());
  while (comma != line_.npos &&
         is_predicate(std::min(line_.find_first_not_of(" \t", comma + 1), line_.size()))) {
    comma = line_.find(',', comma + 1);
    ++given;
  }
  if (comma == line_.npos || given >= kCarries) return;
  std::string text;
  for (; given < kCarries; ++given) text += is_uniform ? ", UPT" : ", PT";
  add_implied({comma, comma, nullptr, text});
}

void Names::add_implied(Mention mention) {
  auto is_later = [&](const Mention& each) { return each.start >= mention.start; };
  mentions_.insert(std::find_if(mentions_.begin(), mentions_.end(), is_later), mention);
}

int Names::file_of(std::string_view prefix) const {
  auto is_same = [](char a, char b) { return lower(a) == lower(b); };
  for (size_t index = 0; index < files.size(); ++index) {
    const std::string& known = files[index].prefix;
    if (std::equal(prefix.begin(), prefix.end(), known.begin(), known.end(), is_same)) return index;
  }
  return kNone;
}

// The word from `start` to the cursor, together with any part after a dot that makes it a name.
const Name* Names::lookup(Cursor& cursor, size_t start) {
  const size_t dotted_end = cursor.ahead() == '.' ? word_end(line_, cursor.at + 1) : cursor.at;
  for (size_t end : {dotted_end, cursor.at}) {
    auto found = declared.find(std::string(line_.substr(start, end - start)));
    if (found == declared.end()) continue;
    cursor.at = end;
    return &found->second;
  }
  return nullptr;
}

void Names::read_word(Cursor& cursor, size_t start) {
  const std::string_view word = line_.substr(start, cursor.at - start);
  const bool is_keyword = cursor.ahead() == ':' || cursor.ahead() == '=' || cursor.ahead() == '(';
  if (is_keyword || has_two_brackets(cursor)) return;
  const int indexed_file = cursor.ahead() == '[' ? file_of(word) : kNone;
  const Name* name = lookup(cursor, start);
  if (name && (name->is_array || indexed_file == kNone)) return read_name(cursor, start, *name);
  if (indexed_file != kNone) return read_indexed_file(cursor, start, indexed_file);

  const size_t digits = word.find_last_not_of("0123456789") + 1;
  int number = 0;
  std::from_chars(word.data() + digits, word.data() + word.size(), number);
  const int file = digits < word.size() ? file_of(word.substr(0, digits)) : kNone;
  if (file != kNone) add_physical(start, cursor.at, {file, number, 1});
}

// False if it is only a stand-in. Those of one register were listed in the order of the line.
bool Names::add_physical(size_t start, size_t end, Row row) {
  for (auto each = line_stand_ins_.begin(); each != line_stand_ins_.end(); ++each) {
    auto found = declared.find(each->name);
    if (found == declared.end() || found->second.file != row.file || each->number != row.first) continue;
    mentions_.push_back({start, end, &found->second, {}, each->first, each->count, each->is_element});
    line_stand_ins_.erase(each);
    return false;
  }
  physical_.push_back(row);
  return true;
}

void Names::read_name(Cursor& cursor, size_t start, const Name& name) {
  if (name.file == kNone) {
    std::string text = name.operand;
    if (Cursor sum = cursor; text.back() == ']' && sum.accept('+')) {
      text.insert(text.size() - 1, "+" + std::to_string(expressions_.integer(sum)));
      cursor.at = sum.last_end;
    }
    mentions_.push_back({start, cursor.at, &name, text});
  } else if (cursor.ahead() == '[') {
    ++cursor.at;
    const int64_t first = expressions_.integer(cursor);
    const bool is_range = cursor.accept(':');
    const int64_t last = is_range ? expressions_.integer(cursor) : first;
    cursor.expect("]");
    add_elements(cursor, start, name, first, last);
    mentions_.back().is_element = !is_range;
  } else {
    add_elements(cursor, start, name, 0, name.length - 1);
  }
}

// `R[2 * i]` and `v[4:7]`; and with a name in place of a number, `R[acc + i]` and `v[acc:acc + 3]`.
void Names::read_indexed_file(Cursor& cursor, size_t start, int file) {
  const Name* base = nullptr;
  auto read_index = [&](bool is_first) {
    cursor.skip_space();
    Cursor named = cursor;
    named.at = word_end(line_, cursor.at);
    const Name* name = lookup(named, cursor.at);
    if (is_first) base = name;
    if (name != base || (name && name->file != file))
      cursor.fail("both ends must count from one name for registers of " + files[file].prefix);
    if (!name) return expressions_.integer(cursor);
    cursor.at = named.at;
    return cursor.peek() == '+' ? expressions_.integer(cursor) : 0;
  };
  ++cursor.at;
  const int64_t first = read_index(true);
  const bool is_range = cursor.accept(':');
  const int64_t last = is_range ? read_index(false) : first;
  cursor.expect("]");
  if (base) {
    add_elements(cursor, start, *base, first, last);
    mentions_.back().is_element = !is_range;
    return;
  }
  const bool is_in_file = 0 <= first && first <= last && last < files[file].size;
  if (is_in_file && !add_physical(start, cursor.at, {file, int(first), int(last - first + 1)})) return;
  if (!input_.is_sass()) return;  // the encoder reads AMD's brackets itself
  if (!is_in_file) {
    throw SourceError{place_.part(start, cursor.at - start), "there is no register " + files[file].prefix +
                                                                 std::to_string(first < 0 ? first : last)};
  }
  mentions_.push_back({start, cursor.at, nullptr, files[file].prefix + std::to_string(first)});
}

void Names::add_elements(const Cursor& cursor, size_t start, const Name& name, int64_t first, int64_t last) {
  if (first < 0 || last < first || last >= name.length) {
    const std::string wanted = std::to_string(first) + (last == first ? "" : ":" + std::to_string(last));
    const std::string limit = "this name's indices are 0 to " + std::to_string(name.length - 1);
    throw SourceError{place_.part(start, cursor.at - start), "index " + wanted + " is out of range; " + limit,
                      name.place};
  }
  const int registers = (last - first + 1) * name.unit;
  mentions_.push_back({start, cursor.at, &name, {}, int(first * name.unit), registers});
}

int Names::spellings() const {
  return allocated.empty() && line_.find("::") != line_.npos ? kBanks * kBanks : 1;
}

// The lowest that is clear of all `taken` rows, to which it is added.
int Names::stand_in(const Mention& mention, std::vector<Row>& taken, bool is_fresh) {
  const Name& name = *mention.name;
  const RegisterFile& file = files[name.file];
  const bool is_pair = name.length * name.unit == 2 && file.step > 1 && !is_fresh;
  for (const Mention* earlier = mentions_.data(); earlier != &mention && !is_fresh; ++earlier) {
    if (earlier->name != &name) continue;
    if (is_pair) return earlier->number - earlier->first + mention.first;
    if (earlier->first == mention.first && earlier->count == mention.count) return earlier->number;
  }
  const int count = std::max(mention.count, file.step);
  auto is_clear = [&](int first) {
    return std::none_of(taken.begin(), taken.end(), [&](const Row& row) {
      return row.file == name.file && row.first < first + count && first < row.first + row.count;
    });
  };
  int first = is_pair && homes_.count(name.id) ? homes_[name.id] : file.lowest;
  if (!is_clear(first)) first = file.lowest;
  while (!is_clear(first)) first += file.step;
  taken.push_back({name.file, first, count});
  if (!is_pair) return first;
  homes_[name.id] = first;
  return first + mention.first;
}

std::string Names::register_text(const Mention& mention) const {
  const std::string& prefix = files[mention.name->file].prefix;
  const std::string first = std::to_string(mention.number);
  if (input_.is_sass() || mention.count == 1) return prefix + first;
  return prefix + "[" + first + ":" + std::to_string(mention.number + mention.count - 1) + "]";
}

const Respelling& Names::spell(int spelling) {
  std::vector<Row> taken = physical_;
  for (const Mention& mention : mentions_) {
    if (mention.name && mention.name->pinned != kNone)
      taken.push_back({mention.name->file, mention.name->pinned + mention.first, mention.count});
  }
  const size_t second_half = line_.find("::");
  size_t copied = 0, next_use = uses.size();
  respelling_ = {};
  for (Mention& mention : mentions_) {
    const Name* name = mention.name;
    if (name && name->file != kNone) {
      if (name->pinned != kNone) {
        mention.number = name->pinned + mention.first;
      } else if (!allocated.empty()) {
        if (next_use >= allocated.size() || allocated[next_use].id != name->id)
          throw SourceError{place_.part(0, line_.size()), "which lines are read depends on the allocation"};
        mention.number = allocated[next_use].number;
      } else if (second_half != line_.npos && files[name->file].prefix == "v") {
        const int bank = mention.start < second_half ? spelling / kBanks : spelling % kBanks;
        mention.number = stand_in(mention, taken, true) + bank;
      } else {
        mention.number = stand_in(mention, taken, false);
      }
      mention.text = std::string(mention.before).append(register_text(mention)).append(mention.after);
    }
    next_use += name != nullptr;
    std::string& text = respelling_.text;
    text.append(line_, copied, mention.start - copied);
    respelling_.stretches.push_back({mention.start, mention.end, text.size(),
                                     text.size() + mention.text.size(), name ? name->place : Place{}});
    text += mention.text;
    copied = mention.end;
  }
  respelling_.text.append(line_, copied);
  return respelling_;
}

void Names::record(int section, size_t offset) {
  for (const Mention& mention : mentions_) {
    if (!mention.name) continue;
    const Place place = place_.part(mention.start, mention.end - mention.start);
    uses.push_back({mention.name->id, section, int64_t(offset), mention.first, mention.count,
                    mention.is_element, mention.number, int64_t(place.bits)});
  }
}

}  // namespace gpuasm::source
