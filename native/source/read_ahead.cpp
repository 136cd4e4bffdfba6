// The scouts, and the sharing of chunks among their threads.
#include "source/read_ahead.hpp"

#include <system_error>

#include "source/reader.hpp"

namespace gpuasm::source {
namespace {

constexpr size_t kChunkBytes = 32 << 10;
constexpr size_t kFewestChunks = 8;
constexpr size_t kMaxChunksAhead = 256;  // bounds the memory
// With this many, the statements that the reader must still walk take most of the time.
constexpr unsigned kMaxScouts = 4;

const char* end_of(std::string_view text) { return text.data() + text.size(); }

}  // namespace

class ReadAhead::Scout {
 public:
  explicit Scout(const Engine& engine) : label_mark_(engine.syntax().label_open) {
    reader_.instructions.set_engine(engine);
  }

  void encode(Chunk& chunk, const std::atomic<bool>& stopped) {
    constexpr size_t kLinesAhead = 8;
    Instructions& instructions = reader_.instructions;
    find_candidates(chunk.text);
    for (size_t index = 0; index < candidates_.size() && !stopped; ++index) {
      const auto& [key, is_plain] = candidates_[index];
      if (index + kLinesAhead < candidates_.size())
        instructions.prefetch_record(candidates_[index + kLinesAhead].key);
      const LineCache::Hit hit = instructions.encode_alone(key);
      if (hit.code.empty()) continue;
      chunk.lines.push_back({key.text, uint32_t(chunk.code.size()), uint8_t(hit.code.size()), hit.has_prefix,
                             instructions.is_annotated(key.text), is_plain});
      chunk.code += hit.code;
    }
    const std::vector<SymbolId>& keywords = reader_.symbols.keywords();
    for (size_t index = reported_; index < keywords.size(); ++index)
      chunk.keywords.emplace_back(reader_.symbols[keywords[index]].name);
    reported_ = keywords.size();
  }

 private:
  // A statement that may be an instruction without symbols.
  struct Candidate {
    LineCache::Key key;
    bool is_plain;
  };

  void find_candidates(std::string_view text) {
    candidates_.clear();
    reader_.input.close_all();
    reader_.input.open_file(text, "", {});
    for (Cursor statement; reader_.input.next(statement);) {
      if (starts_with(statement.text, ".") || !holds(text, statement.text)) continue;
      if (!label_mark_.empty() && statement.text.find(label_mark_) != std::string_view::npos) continue;
      const std::string_view after = reader_.input.after_statement();
      candidates_.push_back({statement.text, starts_with(after, ";\n") || starts_with(after, ";\r")});
      reader_.instructions.prefetch_slot(candidates_.back().key);
    }
  }

  Reader reader_;
  std::vector<Candidate> candidates_;
  std::string_view label_mark_;  // only the reader can encode a line that has it
  size_t reported_ = 0;
};

bool ReadAhead::pays_for(std::string_view text) {
  return text.size() >= kFewestChunks * kChunkBytes && std::thread::hardware_concurrency() > 1;
}

ReadAhead::ReadAhead(std::string_view text, Instructions& instructions, Symbols& symbols)
    : instructions_(instructions), symbols_(symbols), epoch_(instructions.epoch()), text_(text) {
  for (; !text.empty(); text.remove_prefix(chunks_.back().text.size()))
    chunks_.emplace_back().text = text.substr(0, text.find_first_of("\r\n", kChunkBytes));
  chunks_.insert(chunks_.begin(), Chunk{text_.substr(0, 0), true, {}, {}, {}});  // where the reader is now
  unclaimed_ = 1;
  scouts_.resize(std::clamp(std::thread::hardware_concurrency(), 1u, kMaxScouts));
  for (auto& scout : scouts_) scout = std::make_unique<Scout>(instructions.engine());
  threads_.reserve(scouts_.size());
  try {
    while (threads_.size() + 1 < scouts_.size())
      threads_.emplace_back(&ReadAhead::serve, this, std::ref(*scouts_[threads_.size() + 1]));
  } catch (const std::exception&) {
    // The reader's own thread takes the chunks that no other does.
  }
}

ReadAhead::~ReadAhead() {
  stop();
  for (std::thread& thread : threads_) thread.join();
}

void ReadAhead::stop() {
  std::lock_guard lock(mutex_);
  stopped_ = true;
  changed_.notify_all();
}

void ReadAhead::serve(Scout& scout) {
  std::unique_lock lock(mutex_);
  while (!stopped_ && unclaimed_ < chunks_.size()) {
    if (!scout_next(scout, lock)) changed_.wait(lock);
  }
}

// False if no chunk is to be had for now.
bool ReadAhead::scout_next(Scout& scout, std::unique_lock<std::mutex>& lock) {
  if (unclaimed_ == std::min(chunks_.size(), current_ + kMaxChunksAhead)) return false;
  Chunk& chunk = chunks_[unclaimed_++];
  lock.unlock();
  try {
    scout.encode(chunk, stopped_);
  } catch (...) {
    chunk.lines.clear();  // the reader will meet the same fault, and report it
  }
  lock.lock();
  chunk.is_done = true;
  changed_.notify_all();
  return true;
}

void ReadAhead::enter(size_t index) {
  Chunk& chunk = chunks_[index];
  {
    std::unique_lock lock(mutex_);
    chunks_[current_] = {};
    current_ = index;
    next_line_ = 0;
    changed_.notify_all();
    while (!chunk.is_done) {
      if (!scout_next(*scouts_[0], lock)) changed_.wait(lock);
    }
  }
  for (const std::string& keyword : chunk.keywords) {
    if (!symbols_.take_as_keyword(symbols_.find(keyword, {}))) stop();
  }
}

// Null unless a scout has a line that starts there.
const ReadAhead::Line* ReadAhead::line_at(const char* start) {
  if (stopped_ || !holds(text_, {start, 0})) return nullptr;
  while (!stopped_ && start >= end_of(chunks_[current_].text)) enter(current_ + 1);
  if (instructions_.epoch() != epoch_) stop();
  if (stopped_) return nullptr;
  const std::vector<Line>& lines = chunks_[current_].lines;
  while (next_line_ < lines.size() && lines[next_line_].text.data() < start) ++next_line_;
  const bool is_found = next_line_ < lines.size() && lines[next_line_].text.data() == start;
  return is_found ? &lines[next_line_] : nullptr;
}

std::string_view ReadAhead::code_of(const Line& line) const {
  return std::string_view(chunks_[current_].code).substr(line.offset, line.size);
}

LineCache::Hit ReadAhead::find(std::string_view line) {
  const Line* found = line_at(line.data());
  if (!found || found->text.size() != line.size()) return {};
  return {code_of(*found), found->has_prefix};
}

void ReadAhead::append_plain_lines(Input& input) {
  while (true) {
    const std::string_view unread = input.unread();
    size_t start = 0;
    while (start < unread.size() && (is_space(unread[start]) || unread[start] == ';')) ++start;
    const Line* line = line_at(unread.data() + start);
    if (!line || !line->is_plain) return;
    instructions_.append(code_of(*line), line->has_prefix, line->is_annotated, input.skip_line(line->text));
  }
}

}  // namespace gpuasm::source
