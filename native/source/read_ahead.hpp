// Encodes the lines of a long SASS source on other cores, ahead of the reader.
//
// Statements must be read in order, but most SASS lines name no symbol, and their text alone decides their
// bits. So the rest of the file is cut into chunks, and scouts encode every such line of a chunk. A scout is
// a reader of its own, in which nothing is ever defined. It knows no macro or conditional, and may take a
// comment for code; that only wastes time, since the reader asks for the very text that it is looking at.
#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "source/instructions.hpp"

namespace gpuasm::source {

class ReadAhead {
 public:
  // `text` is what remains of the file that `instructions` gets its lines from.
  ReadAhead(std::string_view text, Instructions& instructions, Symbols& symbols);
  ~ReadAhead();

  static bool pays_for(std::string_view text);

  // The code of `line`, if a scout has it. Lines of `text` must come in order.
  LineCache::Hit find(std::string_view line);

  // Appends the lines that `input` has next, as long as a scout has each and it has no comment.
  void append_plain_lines(Input& input);

 private:
  struct Line {
    std::string_view text;
    uint32_t offset;  // in its chunk's `code`
    uint8_t size;
    bool has_prefix, is_annotated;
    bool is_plain;  // nothing but the terminator follows on its line
  };

  struct Chunk {
    std::string_view text;
    bool is_done = false;
    std::vector<Line> lines;
    std::string code;
    // Words that its scout was the first to take for keywords. The code holds only while none is a symbol.
    std::vector<std::string> keywords;
  };

  class Scout;

  void serve(Scout& scout);
  bool scout_next(Scout& scout, std::unique_lock<std::mutex>& lock);
  void enter(size_t index);
  void stop();
  const Line* line_at(const char* start);
  std::string_view code_of(const Line& line) const;

  Instructions& instructions_;
  Symbols& symbols_;
  const uint32_t epoch_;
  const std::string_view text_;
  std::vector<Chunk> chunks_;
  std::vector<std::unique_ptr<Scout>> scouts_;  // the first is for the reader's own thread
  std::vector<std::thread> threads_;
  size_t next_line_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  size_t current_ = 0, unclaimed_ = 0;  // chunks
  std::atomic<bool> stopped_ = false;
};

}  // namespace gpuasm::source
