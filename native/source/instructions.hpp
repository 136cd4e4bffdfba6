// Encodes instruction lines, and encodes again those that waited for symbols.
//
// A symbolic operand never picks a shorter encoding, so each line's size is final when it is read, and
// labels need no second pass.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "engine/encoder.hpp"
#include "source/expression.hpp"
#include "source/fixups.hpp"
#include "source/line_cache.hpp"
#include "source/listed.hpp"
#include "source/respelling.hpp"

namespace gpuasm::source {

class Instructions : private Evaluator {
 public:
  enum Outcome { kFailed, kEncoded, kSymbolic };

  // While this lasts, the line at hand is a respelling, and places are those of what was written.
  struct Respelled {
    Respelled(Instructions& given, const Respelling& respelling) : owner(given) {
      owner.respelling_ = &respelling;
    }
    ~Respelled() { owner.respelling_ = nullptr; }
    Instructions& owner;
  };

  Instructions(Input& input, Expressions& expressions, Fixups& fixups, ListedAddresses& addresses,
               Output& output, Problems& problems);

  void set_engine(const Engine& engine);
  const Engine& engine() const { return target_->engine; }

  // Appends the line's instruction to the current section, if it is one. `hit` is its code, if that is known.
  Outcome assemble(std::string_view line, Place place, LineCache::Hit hit, const ListedWord& listed);

  // Appends the code of a line. It must have no insertion.
  void append(std::string_view code, bool has_prefix, bool is_annotated, Place place);

  // Whether a line has a part such as `{desc=UR6}`. A set of numbers is none, and nor is `{xor=0x1}`.
  bool is_annotated(std::string_view line) const;

  // Appends the next lines of the main file, as long as each is an instruction that has been seen before.
  void append_repeated_lines();

  // The code of a line whose text alone decides it, for as long as the epoch lasts. Appends nothing.
  LineCache::Hit encode_alone(const LineCache::Key& line);
  // These two, in this order and well before it, spare it the waits for memory.
  void prefetch_slot(const LineCache::Key& line) const { cache_.prefetch_slot(line, epoch()); }
  void prefetch_record(const LineCache::Key& line) const { cache_.prefetch_record(line, epoch()); }
  uint32_t epoch() const { return engine_changes_ + symbols_.keyword_epoch(); }

  // Branch targets that are numbers count from here, as they do in each function of cuobjdump's listing.
  void restart_addresses(Place place) { restart_ = {output_.current_index, output_.current(place).size()}; }

  // Whether the line starts as an instruction does.
  bool recognises(std::string_view line) const;

  // Records why `assemble` failed for this line.
  void report(std::string_view line, Place place);

  // Those that wait for a label.
  std::vector<BranchEnds> waiting_branches();

  void resolve();

  // Keeps `symbol` above the index of each register of `file` that an instruction names.
  void count_registers(std::string file, SymbolId symbol);
  void refresh_counters();

 private:
  struct Target {
    explicit Target(const Engine& given) : engine(given), encoder(engine), printer(engine) {}
    const Engine engine;
    Encoder encoder;
    Printer printer;
    LineCache branches;  // by `branch_key`
    // The code of a branch to a label that is not yet known, by the text before the label.
    std::map<std::string, Encoded, std::less<>> open_branches;
  };

  // An expression at `start` in a line. A symbolic one has its tree, and its index as the value's tag.
  struct Reading {
    uint32_t start, length;
    Value value;
    NodeId node;
    bool is_spoiled;
    Place place = {};
  };

  struct Waiting {
    std::string_view line;
    Place place;
    Target* target;
    int section;
    uint32_t offset, size;
    uint32_t first_reading, reading_count;
    uint32_t first_fixup, fixup_count;
    uint32_t ordinal;
    int32_t listed = kNone;  // in `kept_words_`
  };

  struct Counter {
    std::string file;
    SymbolId symbol;
  };

  class Replay;

  size_t read(std::string_view text, const Syntax& syntax, bool inside_bars, Value& value) override;
  size_t read_expression(Cursor cursor, const Syntax& syntax, bool inside_bars, Reading& reading);
  void reserve_lines(Section& section);
  void begin(std::string_view line, Place place);
  Outcome assemble_listed(std::string_view line, Place place, const ListedWord& listed);
  Outcome encode(std::string_view line, Place place, int64_t& address);
  bool encode_as_branch(std::string_view line, Place place, int64_t address);
  const Reading* spoiled_reading() const;
  void require_true_floats();
  bool append_known_branch(std::string_view line, Place place);
  void remember_branch();
  void wait(size_t offset);
  bool is_repeatable();
  void finish(const Waiting& waiting);
  std::string_view branch_key(const Waiting& waiting, int64_t address);
  void check_relocated(const Waiting& waiting);
  std::string evaluated_line() const;
  Place part(Place line, size_t start, size_t length) const;
  void fail(Failure failure, std::string_view line, Place place, std::string evaluated);

  Input& input_;
  Expressions& expressions_;
  Symbols& symbols_;
  Fixups& fixups_;
  ListedAddresses& addresses_;
  Output& output_;
  Problems& problems_;

  std::vector<std::unique_ptr<Target>> targets_;
  Target* target_ = nullptr;
  uint32_t engine_changes_ = 0;
  LineCache cache_;
  LinePreview preview_;
  bool has_reserved_ = false;
  std::pair<int, size_t> restart_{-1, 0};  // a section and an offset

  // The line being encoded.
  std::string_view line_;
  Place place_;
  const Respelling* respelling_ = nullptr;
  bool ends_in_label_ = false;  // even if that looks like a register
  Encoded encoded_;
  std::vector<Reading> readings_;
  std::vector<SymbolId> names_;
  std::optional<SourceError> error_;  // of an expression in it

  std::deque<Waiting> waiting_;
  std::vector<Reading> kept_readings_;
  std::vector<Fixup> kept_fixups_;
  std::vector<ListedWord> kept_words_;
  std::string branch_key_;

  std::vector<Counter> counters_;
  std::vector<size_t> counted_;  // instructions of each section
  std::vector<int> uncounted_;   // the sections that have had instructions since
};

}  // namespace gpuasm::source
