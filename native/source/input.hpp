// The stack of files and expansions, split into statements without their comments.
#pragma once

#include <forward_list>
#include <initializer_list>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "source/cursor.hpp"

namespace gpuasm::source {

// Text of the source, with its place.
struct Body {
  std::string_view text;
  Place place;
};

struct Location {
  std::string_view file, line;
  size_t number = 1, column = 0;
  Place parent;
  std::string cause;  // how `parent` led here
};

class Input {
 public:
  explicit Input(Problems& problems);

  // In SASS, `;` ends a statement and `(* *)` is a comment. Otherwise `;` starts a comment.
  void set_sass(bool is_sass) { is_sass_ = is_sass; }
  bool is_sass() const { return is_sass_; }

  // `text` must outlive this object.
  void open_file(std::string_view text, std::string_view name, Place included_at);

  // Reads `text`, which was made from copies of `body`, `count` times. `name` is the macro or directive.
  void open_expansion(std::string_view text, const Body& body, size_t count, std::string_view name,
                      Place call);

  // Leaves the innermost expansion. False if there is none.
  bool leave_expansion();
  void close_all() { stack_.clear(); }
  size_t depth() const { return stack_.size(); }

  // What has not been read of the main file.
  std::string_view unread() const {
    return stack_.empty() ? "" : frames_[stack_[0].frame].text.substr(stack_[0].at);
  }

  // Takes a line of `unread` for the next statement, and gives its place.
  Place skip_line(std::string_view line) {
    const size_t start = line.data() - frames_[stack_[0].frame].text.data();
    stack_[0].at = start + line.size();
    return Place::in(stack_[0].frame, start).part(0, line.size());
  }

  // A copy that lives as long as this object.
  std::string_view keep(std::string_view text);
  // The same, but a part of the file or expansion that is being read needs no copy.
  std::string_view lasting(std::string_view text);

  // Counts work that expansion has caused against the limits.
  void charge_bytes(size_t bytes, Place place);
  void charge_statements(size_t count, Place place) {
    if (in_expansion() && (statements_ += count) > kMaxExpandedStatements) refuse_statements(place);
  }

  size_t charged_statements() const { return statements_; }
  void start_charged(size_t statements) { statements_ = statements; }

  // The next statement that is not empty. It lasts until the next call. False at the end of the source.
  bool next(Cursor& statement);

  // The text around that statement in its file or expansion, with any comments and terminator.
  std::string_view before_statement() const { return before_; }
  std::string_view after_statement() const { return after_; }

  // The statements up to one of `ends`, where each of `starts` opens an inner block.
  Body block(std::initializer_list<std::string_view> starts, std::initializer_list<std::string_view> ends,
             Place opened_at);

  // The lines up to one that starts with `end`.
  Body raw_block(std::string_view end, Place opened_at);

  Location locate(Place place);

  // `place` itself if it is in a file; else the statement in a file that it was expanded from.
  Place outside_expansions(Place place) const;

 private:
  // Frames are never dropped, since places refer to them.
  struct Frame {
    std::string_view text, name;
    Place parent;
    Place origin;     // of an expansion's body; nowhere for a file
    uint32_t period;  // the length of that body
  };
  struct Open {
    uint32_t frame;
    size_t at, repeats;
  };

  bool in_expansion() const { return stack_.size() > 1; }
  void push(const Frame& frame, size_t count);
  bool next_in(Open& open, Cursor& statement);
  size_t comment_end(std::string_view text, size_t at, uint32_t frame);
  size_t lines_before(Place place);
  [[noreturn]] void refuse_statements(Place place);

  Problems& problems_;
  bool is_sass_ = false;
  bool has_met_preprocessor_ = false;
  std::vector<Frame> frames_;
  std::vector<Open> stack_;
  std::string blanked_;  // a statement that has a comment or a wide space inside it
  std::string_view before_, after_;
  std::forward_list<std::string> kept_;
  size_t bytes_ = 0, statements_ = 0;
  std::unordered_map<uint32_t, std::vector<uint32_t>> newlines_;  // of the frames that have been located
};

}  // namespace gpuasm::source
