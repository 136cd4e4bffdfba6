// A decision tree from a word to the few forms that may match it.
#pragma once

#include <vector>

#include "engine/nodes.hpp"

namespace gpuasm {

struct Form;

class Dispatch {
 public:
  Dispatch() = default;
  explicit Dispatch(const std::vector<Form>& forms);

  // In the order to try them.
  Array<const Form*> candidates(const Bits& word) const {
    const Step* step = &steps_[0];
    while (step->width) step = &steps_[step->first + word.get(step->start, step->width)];
    return {leaves_.data() + step->first, step->count};
  }

 private:
  // With a width, picks among the steps from `first`. Without, lists `count` leaves from `first`.
  struct Step {
    uint32_t first = 0, count = 0;
    uint8_t start = 0, width = 0;
  };

  void build(size_t step, const std::vector<const Form*>& forms, Bits decided);

  std::vector<Step> steps_{1};
  std::vector<const Form*> leaves_;
};

}  // namespace gpuasm
