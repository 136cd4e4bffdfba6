// Places in the source, and the errors and warnings about them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/encoder.hpp"
#include "source/limits.hpp"

namespace gpuasm::source {

// A stretch of one frame's text, packed so that adding to `bits` moves it along. Frame 0 is nowhere.
struct Place {
  static constexpr int kLengthShift = 31, kFrameShift = 39;
  static constexpr size_t kMaxLength = 255;
  uint64_t bits = 0;

  static Place in(uint32_t frame, size_t offset) { return {uint64_t{frame} << kFrameShift | offset}; }
  uint32_t frame() const { return bits >> kFrameShift; }
  size_t offset() const { return bits & low_mask(kLengthShift); }
  size_t length() const { return bits >> kLengthShift & kMaxLength; }

  // The `length` bytes that are `start` bytes on from this place's start.
  Place part(size_t start, size_t length) const {
    return {in(frame(), offset() + start).bits | uint64_t{std::min(length, kMaxLength)} << kLengthShift};
  }
};

// Abandons one statement.
struct SourceError {
  Place place;
  std::string message;
  Place declared = {};  // of a name that the error is about
};

struct Problem {
  Place place;
  std::string message;  // with a failure, the line that failed
  bool is_error;
  std::optional<Failure> failure;
  std::string evaluated = {};  // with a failure, the line with numbers for its expressions
  Place declared = {};         // of a name that it is about
};

// How a source is read where it may well give other code than its author means.
enum class Manner {
  kStrict,   // that is an error
  kLenient,  // it is a warning
  kLlvmMc,   // as llvm-mc has it: a warning at most, and no comment has any effect
};

class Problems {
 public:
  Manner manner = Manner::kStrict;

  void add(Problem problem) {
    if (stopped_ || (!problem.is_error && warnings_ >= kMaxProblems)) return;
    // A repeat meets the same fault again and again. It is listed once, but still takes time.
    bool is_new = seen_.emplace(problem.place.bits, problem.message).second;
    (problem.is_error ? errors_ : warnings_) += is_new;
    if (problem.is_error && (errors_ > kMaxProblems || ++attempts_ > 10 * kMaxProblems)) {
      stop(problem.place, "stopping at the limit of " + std::to_string(kMaxProblems) + " errors");
    } else if (is_new) {
      all_.push_back(std::move(problem));
      stopped_ = stops_at_first_;
    }
  }

  void error(Place place, std::string message) { add({place, std::move(message), true, {}}); }
  void warning(Place place, std::string message) { add({place, std::move(message), false, {}}); }
  void doubt(Place place, std::string message) {
    add({place, std::move(message), manner == Manner::kStrict, {}});
  }

  // Ends all reading. What would follow from the unread rest, such as undefined symbols, is not reported.
  [[noreturn]] void refuse(Place place, std::string message) {
    stop(place, message);
    throw SourceError{place, std::move(message)};
  }

  // For a caller that only asks whether there is any.
  void stop_at_first() { stops_at_first_ = true; }

  bool stopped() const { return stopped_; }
  const std::vector<Problem>& all() const { return all_; }

 private:
  void stop(Place place, std::string message) {
    if (!stopped_) all_.push_back({place, std::move(message), true, {}});
    stopped_ = true;
  }

  std::vector<Problem> all_;
  std::set<std::pair<uint64_t, std::string>> seen_;
  size_t errors_ = 0, warnings_ = 0, attempts_ = 0;
  bool stopped_ = false, stops_at_first_ = false;
};

}  // namespace gpuasm::source
