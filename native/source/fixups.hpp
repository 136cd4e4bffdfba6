// Fields whose values wait for symbols, and what becomes of them once the source is read.
#pragma once

#include <vector>

#include "source/symbols.hpp"

namespace gpuasm::source {

// A field that only a linker can fill.
struct Unresolved {
  enum Kind { kData, kOperand, kTarget };
  int section;
  size_t offset;     // of the instruction or datum
  int start, width;  // in bits from there
  Kind kind;
  Place place;
  Relocatable value{};
  bool is_sum = false;
};

class Fixups {
 public:
  Fixups(Input& input, Symbols& symbols, Output& output, Problems& problems)
      : input_(input), symbols_(symbols), output_(output), problems_(problems) {}

  // Appends an integer of `size` bytes, now or once it is known.
  void append_integer(Term term, size_t size, Place place);
  void resolve_data();

  // The number for `field`; or else null, and the field joins `unresolved`.
  std::optional<int64_t> settle(Term term, Unresolved field);

  std::vector<Unresolved> unresolved;
  // The fields, other than branch targets, that got their number from the address of a placed section.
  std::vector<Unresolved> addressed;

 private:
  struct Datum {
    NodeId node;
    int section;
    uint32_t offset, size;
    Place place;
  };

  std::optional<int64_t> specified(const Relocatable& value, const Unresolved& field) const;

  Input& input_;
  Symbols& symbols_;
  Output& output_;
  Problems& problems_;
  std::vector<Datum> data_;
};

}  // namespace gpuasm::source
