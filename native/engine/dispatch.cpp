#include "engine/dispatch.hpp"

#include "engine/table.hpp"

namespace gpuasm {
namespace {

constexpr size_t kLeafForms = 4;
constexpr int kMaxRunWidth = 12;

// The longest run of set bits, cut to `limit`.
Slice longest_run(Bits bits, int limit) {
  Slice best{0, 0};
  while (bits.any()) {
    int start = bits.lowest(), width = 1;
    while (width < limit && start + width < kWordBits && bits.get(start + width, 1)) ++width;
    if (width > best.width) best = {uint8_t(start), uint8_t(width)};
    bits = bits & ~Bits::at(start, width);
  }
  return best;
}

}  // namespace

Dispatch::Dispatch(const std::vector<Form>& forms) {
  std::vector<std::pair<int, int>> order;
  for (const Form& form : forms) {
    if (form.use != Use::kParse) order.emplace_back(-(form.mask & ~kModes).count(), form.number);
  }
  std::sort(order.begin(), order.end());
  std::vector<const Form*> printed;
  for (auto [fixed_bits, number] : order) printed.push_back(&forms[number]);
  build(0, printed, kModes);
}

void Dispatch::build(size_t step, const std::vector<const Form*>& forms, Bits decided) {
  Bits fixed_in_all = ~decided, differing;
  for (const Form* form : forms) {
    fixed_in_all = fixed_in_all & form->mask;
    differing |= form->value ^ forms[0]->value;
  }
  int limit = std::min(kMaxRunWidth, 66 - __builtin_clzll(forms.size() | 1));
  Slice run = forms.size() > kLeafForms ? longest_run(fixed_in_all & differing, limit) : Slice{0, 0};
  if (!run.width) {
    steps_[step] = {uint32_t(leaves_.size()), uint32_t(forms.size())};
    leaves_.insert(leaves_.end(), forms.begin(), forms.end());
    return;
  }
  std::vector<std::vector<const Form*>> groups(1u << run.width);
  for (const Form* form : forms) groups[form->value.get(run.start, run.width)].push_back(form);
  uint32_t first = steps_.size();
  steps_[step] = {first, 0, run.start, run.width};
  steps_.resize(first + groups.size());
  for (size_t i = 0; i < groups.size(); ++i) {
    if (!groups[i].empty()) build(first + i, groups[i], decided | Bits::at(run.start, run.width));
  }
}

}  // namespace gpuasm
