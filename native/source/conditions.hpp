// Conditional assembly: `.if` and its kin.
#pragma once

#include <vector>

#include "source/expression.hpp"

namespace gpuasm::source {

class Conditions {
 public:
  Conditions(Input& input, Expressions& expressions, Problems& problems)
      : input_(input), expressions_(expressions), problems_(problems) {}

  bool is_skipping() const { return !open_.empty() && !open_.back().is_taken; }

  // Reads the statement if `directive`, which is in lower case and the cursor's last token, is a conditional.
  bool read(std::string_view directive, Cursor& cursor);

  // Drops the conditionals that were opened deeper in the input than it is now.
  void leave_expansion();

  // Reports those that are still open.
  void finish();

 private:
  struct Open {
    Place place;
    size_t depth;  // of the input
    bool is_taken, is_done, has_else;
  };

  void enter_branch(std::string_view test, Cursor& cursor);
  bool holds(std::string_view test, Cursor& cursor);

  Input& input_;
  Expressions& expressions_;
  Problems& problems_;
  std::vector<Open> open_;
};

}  // namespace gpuasm::source
