// Names the operands of a SASS form, which its table leaves unnamed.
//
// Each child of a form's root is a column of the text, and holds at most one operand, which may be absent.
// Counting columns, and not what a word prints, keeps a slot's name whatever is left out.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "engine/nodes.hpp"

namespace gpuasm {

struct Form;

struct Column {
  const Node* node = nullptr;
  const Operand* operand = nullptr;  // null in a column of the name, and in all of AMD's
  Bits bits;                         // the fields of its registers and numbers
  std::string_view slot;
  std::string_view predicate_slot;  // where it holds a predicate in some words and a number in others
  bool has_offset = false;          // a number may follow its register, as in `BRX R2 0x10`
};

using Columns = std::vector<Column>;

// Works out a form's columns when they are first needed. Safe to share between threads.
class ColumnCache {
 public:
  ~ColumnCache();
  void make_room(size_t forms);
  const Columns& of(const Form& form) const;

 private:
  std::unique_ptr<std::atomic<const Columns*>[]> known_;
  size_t size_ = 0;
};

constexpr std::string_view kSourceSlots[] = {"src0", "src1", "src2", "src3", "src4",
                                             "src5", "src6", "src7", "src8", "src9"};
// Two half-precision immediates in a row are one source.
constexpr std::string_view kHighSlots[] = {"src0.hi", "src1.hi", "src2.hi"};
constexpr std::string_view kLowSlots[] = {"src0.lo", "src1.lo", "src2.lo"};

// Where the fields of the destination and of the first source start.
constexpr int kDestinationBit = 16, kFirstSourceBit = 24;

// Conversions whose first source is absent from some forms, and shares a column with the second in others.
// Their slots follow from what a word prints.
constexpr bool packs_floats(std::string_view mnemonic) { return has_suffix(mnemonic, "F2FP"); }

}  // namespace gpuasm
