// Uses the addresses and encodings in the comments of a pasted listing.
//
//     /*0040*/  LDG.E R6, [R6.64] ;  /* 0x0000000406067981 */         cuobjdump, nvdisasm -hex
//                                    /* 0x000ea2000c1e1900 */
//     s_cbranch_scc1 39              // 000000001810: BF850027        llvm-objdump
//
// The encoding holds what the text does not: scheduling, and hidden bits. It counts only while it still
// prints as its line reads. The addresses tell where a branch that is written with a number went, so such a
// branch follows its target when lines are added or removed.
#pragma once

#include <array>
#include <vector>

#include "engine/printer.hpp"
#include "source/input.hpp"
#include "source/output.hpp"

namespace gpuasm::source {

// What the comments of one line say. `size` is 0 if there is no encoding.
struct ListedWord {
  Bits word;
  int size = 0;
  std::optional<int64_t> address;

  std::string_view code() const { return {reinterpret_cast<const char*>(word.bytes()), size_t(size)}; }
};

// The section and offset of a branch, then those of its target.
using BranchEnds = std::array<int64_t, 4>;

// The comments of the statement that was read last.
ListedWord read_listed_word(const Input& input);

// Whether the word is no branch, and prints as `line`, but for white space.
bool prints_as(Printer& printer, const ListedWord& listed, std::string_view line);

// Gives `encoded` the listed bits, if only bits that the text does not show and a branch's target differ.
bool adopt_listed(Printer& printer, const ListedWord& listed, Encoded& encoded);

// The lines that have a listed address, and the branches between them.
class ListedAddresses {
 public:
  ListedAddresses(Output& output, Problems& problems) : output_(output), problems_(problems) {}

  // The addresses that follow have nothing to do with those before, as in each function of cuobjdump.
  void restart() { runs_.emplace_back(); }

  // The current section's bytes from `start` on are the line with these comments.
  void add_line(const ListedWord& listed, size_t start);

  // The line that was added last is `encoded`, as read at `address`. If that is a branch which still has its
  // listed number, it will follow its target. With no encoding to tell that by, its target must not move.
  void add_branch(Printer& printer, const ListedWord& listed, const Encoded& encoded, int64_t address,
                  Place place);

  // Appends the zeros for which llvm-objdump has printed `...`.
  void restore_zeros(const Input& input, Place place);

  // The branches whose distance is no longer the listed one.
  std::vector<BranchEnds> moved_branches() const;

  // Points the branches at their targets.
  void resolve();

 private:
  struct Line {
    int64_t address, listed_end;
    size_t start, end;  // in the section
    int64_t highest_so_far;
  };

  struct Branch {
    size_t line;
    int64_t listed_target;
    const Field* field;
    int size;
    bool may_follow;
    Place place;
  };

  // Lines of one section whose addresses count from one origin.
  struct Run {
    int section = -1;
    std::vector<Line> lines;
    std::vector<Branch> branches;
  };

  struct Arrival {
    const Branch& branch;
    std::optional<size_t> target;  // null where the edit leaves it in doubt
  };

  // For each branch whose target lies among the run's lines.
  static std::vector<Arrival> arrivals(const Run& run);

  Output& output_;
  Problems& problems_;
  std::vector<Run> runs_;
};

}  // namespace gpuasm::source
