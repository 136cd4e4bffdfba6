// An instruction as records: its operands, modifiers and register accesses, from the walk that prints it.
//
// Registers and numbers come from their fields. What an operand is, such as an address or a negated source,
// comes from the table's fixed words around them. docs/python.md lists the slots.
#pragma once

#include <vector>

#include "engine/constants.hpp"
#include "engine/printer.hpp"

namespace gpuasm {

// A short list held in place. It drops what does not fit, which only a damaged table brings about.
template <class T, size_t kCapacity>
class Few {
 public:
  void add(const T& item) {
    if (size_ < kCapacity) items_[size_++] = item;
  }
  bool has(const T& item) const { return std::find(begin(), end(), item) != end(); }
  size_t size() const { return size_; }
  const T& operator[](size_t i) const { return items_[i]; }
  const T* begin() const { return items_; }
  const T* end() const { return items_ + size_; }

 private:
  T items_[kCapacity];
  size_t size_ = 0;
};

// A register or a number: all of a plain operand, or one part of an address or a list.
struct Part {
  bool is_register = false;
  int bracket = 0;  // which pair of brackets holds it, from 1, or 0
  int field = -1;   // the bit at which its field starts, if it was read from one
  std::string_view text;

  // Of a register. `file` is R, UR, P, UP, B, SB or SR; v, a, s, ttmp or special.
  std::string_view file, name;
  std::string_view suffix;  // inside brackets: the 64 of [R2.64]
  std::string_view access;  // r, w or rw; empty where the table does not know, and for RZ and PT
  int number = -1;          // -1 for one with a name instead: RZ, PT, SR_TID.X, vcc
  int count = 1;

  // Of a number. It prints as `real` or as `integer`, and a target's `integer` is its address.
  bool is_real = false, is_unsigned = false;
  int64_t integer = 0;
  double real = 0;
  uint64_t bits = 0;  // as the operand gets them: the upper half of a double is in its place
  NumberType type;
};

// What stands in one pair of brackets.
struct Bracket {
  Few<const Part*, 16> registers;
  int64_t sum = 0;  // of its numbers

  const Part* first() const { return registers.size() ? registers[0] : nullptr; }
};

// An operand.
struct Record {
  enum Kind : uint8_t { kKeyword, kRegister, kRegisterList, kImmediate, kConstant, kMemory, kTarget };
  // An omitted operand has the text that it would print. An implicit one has its register's name.
  enum Presence : uint8_t { kPrinted, kOmitted, kImplicit };

  Kind kind = kKeyword;
  Presence presence = kPrinted;
  std::string_view slot, text;
  std::string_view role;               // AMD's name for its field, or "guard". Other SASS operands have none
  int start = 0;                       // in the line, if it is printed
  int width = 0;                       // on AMD, in registers, whatever it holds
  uint64_t raw = 0;                    // of a SASS keyword's field: the mask behind the {4,3} of DEPBAR
  Few<std::string_view, 8> modifiers;  // neg, abs, not, inv, sext, lit; suffixes such as reuse, H0_H0, h
  Array<Part> parts;

  // Of an address or a constant: how many pairs of brackets it has, and the word before the first.
  int brackets = 0;
  std::string_view space;

  // The register or number of a plain operand.
  const Part& part() const { return parts[0]; }
  // Whether it is among the operands that the text lists after the name.
  bool is_listed() const { return presence == kPrinted && role != "guard"; }
  // Counted from 1.
  Bracket bracket(int number) const;
  // The register of `desc[UR4][R2]` or `cx[UR4][0x10]`, or null.
  const Part* selector() const { return brackets > 1 ? bracket(1).first() : nullptr; }
};

// Registers that a SASS instruction uses. Those of a `PR` operand have no field.
struct Effect {
  std::string_view file, access;
  int first, count;
  const Field* field;
};

// A named value of an AMD instruction: a modifier, a wait counter, or a part of `hwreg(...)` and the like.
struct Setting {
  // A word, or else a number. A word that does not print is empty.
  struct Item {
    bool is_word = false;
    std::string_view word;
    int64_t number = 0;
  };

  std::string_view name;
  bool is_flag = false;  // its one item is 0 or 1
  bool is_list = false;
  Few<Item, 12> items;

  int64_t number() const { return items.size() ? items[0].number : 0; }
  std::string_view word() const { return items.size() ? items[0].word : ""; }
};

// Make one for each thread, and use it for many instructions. All that it gives lasts until the next
// `decode`.
class Decoder {
 public:
  explicit Decoder(const Engine& engine);

  // The form of the instruction that starts `code`, or null for data.
  const Form* decode(const uint8_t* code, size_t available, int64_t address);

  // The operand in a slot, or null.
  const Record* find(std::string_view slot) const;
  const Record* printed_guard() const;
  bool has_modifier(std::string_view modifier) const;

  // They include the defaults that do not print. They are worked out on the first request.
  const std::vector<Setting>& settings();
  const Setting* setting(std::string_view name);

  // As those of `Printer`.
  bool has_target() const { return printer_.has_target; }
  int reach() const { return printer_.reach; }

  // Where a view of `text` starts in it.
  int place(std::string_view part) const { return part.data() - text.data(); }

  const Form* form = nullptr;
  Bits word;
  int size = 0;
  std::string_view text;
  std::string_view mnemonic;         // like `modifiers`, a view of `text`
  std::string_view second_mnemonic;  // of a dual instruction
  // In SASS the dotted parts of the name, without their dots. On AMD what follows the operands.
  std::vector<std::string_view> modifiers;
  std::vector<Record> records;  // in the order of the text
  std::vector<Effect> effects;

 private:
  void read_effects();
  void read_head(size_t first, size_t end);
  void read_column(const Column& column, size_t first, size_t end);
  void read_omitted(const Column& column);
  void read_labelled(size_t index);
  void name_sass(const Column& column, size_t first_record);
  void join_halves();
  void add_omitted_zero();

  // These are in operand_records.cpp.
  void read_operand(size_t index, Record::Presence presence);
  void read_words(const Span& span, std::string_view words, const Operand& operand);
  void read_name(std::string_view name, const Span& span, const Operand& operand);
  void read_register(const Span& span, const Operand& operand);
  void read_numeral(const Span& span);
  void finish_operand(size_t start, size_t end);
  Part& add_part(std::string_view text);

  std::string_view text_of(size_t start, size_t end) const;
  size_t end_of(size_t index) const;

  const Engine& engine_;
  Printer printer_, spare_;
  size_t own_spans_ = 0;  // those after them belong to omitted operands
  std::vector<Part> parts_;
  std::vector<Setting> settings_;
  bool has_settings_ = false;

  // The operand being read.
  int open_bracket_ = 0;
  bool has_keyword_ = false, is_target_ = false, takes_suffix_ = false;
};

}  // namespace gpuasm
