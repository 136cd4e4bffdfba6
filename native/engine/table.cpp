#include "engine/table.hpp"

#include <atomic>
#include <stdexcept>

#include "engine/rules.hpp"
#include "engine/table_reader.hpp"

namespace gpuasm {
namespace {
std::atomic<uint64_t> next_serial{1};
}

bool Syntax::is_reserved(std::string_view word) const {
  char folded[32];
  if (word.size() > sizeof folded) return false;
  if (fold_case) {
    std::transform(word.begin(), word.end(), folded, lower);
    word = {folded, word.size()};
  }
  size_t end = std::min(word.find('.'), word.size()), stem = end;  // a register may have a suffix: v1.l
  while (stem && is_digit(word[stem - 1])) --stem;
  return (stem < end && reserved_stems.count(word.substr(0, stem))) || reserved.count(word);
}

Table::Table(std::string text)
    : serial(next_serial++), text_(std::move(text)), arena_(2 * text_.size() + 1024) {
  TableReader(*this).read();
  dispatch = Dispatch(forms);
  columns.make_room(forms.size());
  if (!syntax.rules.empty() && !(rules = make_rules(*this))) {
    throw std::invalid_argument("the table names rules that this version lacks");
  }
}

Table::~Table() = default;

}  // namespace gpuasm
