// Names for registers and for whole operands, and the spelling of lines that use them.
//
// The encoder knows only physical registers. So a source with names is read twice. In the first reading each
// name is spelled as a stand-in, a register that nothing else on its line starts at. The allocator learns
// from that code what each line does with each name, and the second reading spells the registers it chose.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "source/expression.hpp"
#include "source/respelling.hpp"

namespace gpuasm::source {

struct RegisterFile {
  std::string prefix;  // such as `UR` or `v`
  int size;
  // Stand-ins are multiples of `step`, which suits an operand of any width, and start at `lowest`.
  int step, lowest;
};

struct Name {
  int id = kNone;  // the caller's number for it
  Place place;
  std::string operand;  // the text that it stands for, if it names no registers
  int file = kNone;
  int length = 1;  // in elements
  int unit = 1;    // the registers of an element
  bool is_array = false;
  int pinned = kNone;  // its first register
};

// The descriptor of global memory, which a line of a `.kernel` may leave out.
struct ImpliedDescriptor {
  std::string name;
  std::vector<std::string> mnemonics;  // of the instructions that take one, in lower case
  bool is_hidden = false;              // it is spelled `{desc=UR4}`, and not `desc[UR4]`
};

// Where a line has used a name. Python reads these as rows of 64-bit integers.
struct NameUse {
  int64_t id, section, offset;
  int64_t first, count;  // registers, counted from the name's first
  int64_t is_element;    // it was written as `acc[4]`, which may also start a wider operand
  int64_t number;        // of the register that was spelled
  int64_t place;
};

// A register of the next line that means a name. The program model keeps its new lines as code, so it needs
// this.
struct StandIn {
  std::string name;
  int number, first, count;
  bool is_element;
};

class Names {
 public:
  Names(Input& input, Expressions& expressions) : input_(input), expressions_(expressions) {}

  std::vector<RegisterFile> files;
  std::unordered_map<std::string, Name> declared;
  std::vector<StandIn> stand_ins;
  ImpliedDescriptor descriptor;
  // Whether an `IADD3` may leave out the carries that it does not keep, as it can before sm_100.
  bool implies_carries = false;
  std::vector<NameUse> uses;
  // For the second reading: the first one's `uses`, each with the number that the allocator chose.
  std::vector<NameUse> allocated;

  // Whether a line holds a name, or a SASS register with an expression for its number. Throws SourceError.
  bool find_in(const Cursor& line);

  // The line that was found last can be spelled with other stand-ins, if the first do not go together.
  int spellings() const;
  const Respelling& spell(int spelling);

  // Adds the uses of the spelling that was made last.
  void record(int section, size_t offset);

 private:
  // A stretch of the line that is to be replaced: registers of a name, or else any `text`.
  struct Mention {
    size_t start, end;
    const Name* name;
    std::string text = {};
    int first = 0, count = 1;
    bool is_element = false;
    int number = kNone;
    std::string_view before = {}, after = {};  // what surrounds registers that the line leaves out
  };

  struct Row {
    int file, first, count;
  };

  void read_word(Cursor& cursor, size_t start);
  const Name* lookup(Cursor& cursor, size_t start);
  void read_name(Cursor& cursor, size_t start, const Name& name);
  void read_indexed_file(Cursor& cursor, size_t start, int file);
  void add_elements(const Cursor& cursor, size_t start, const Name& name, int64_t first, int64_t last);
  bool add_physical(size_t start, size_t end, Row row);
  void imply_carries(std::string_view mnemonic);
  void add_implied(Mention mention);
  void imply_descriptor(std::string_view mnemonic);
  int file_of(std::string_view prefix) const;
  int stand_in(const Mention& mention, std::vector<Row>& taken, bool is_fresh);
  std::string register_text(const Mention& mention) const;

  Input& input_;
  Expressions& expressions_;

  std::string_view line_;
  Place place_;
  std::vector<Mention> mentions_;
  std::vector<Row> physical_;
  std::vector<StandIn> line_stand_ins_;
  Respelling respelling_;
  // The stand-in that each pair had last. Keeping it lets the lift follow an address through several lines.
  std::unordered_map<int, int> homes_;
};

}  // namespace gpuasm::source
