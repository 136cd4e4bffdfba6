#include "emulator/watch.hpp"

#include <algorithm>

namespace gpuasm::emulator {
namespace {

// Some rules look at what came shortly before the producer.
constexpr size_t kLeadIn = 16;
// No counter that code can wait on counts further, so more turns of a loop tell nothing new.
constexpr int kMostRepeats = 64;

}  // namespace

void Watch::reset() {
  history_.clear();
  open_.clear();
  time_ = 0;
  room_ = kLeastRoom;
}

void Watch::pass(const Instruction& instruction, u64 lanes, Code& code) {
  if (history_.size() >= room_) shorten();
  history_.push_back({++time_, instruction.address});
  if (!lanes) return;
  if (instruction.roles.certain) throw Fault{"hazard", first_lane(lanes), *instruction.roles.certain};
  for (u32 suspect : instruction.roles.consumes) {
    Open& open = open_[suspect];
    u64 exposed = open.lanes & lanes;
    if (exposed && code.confirm(suspect, path_since(open.time)))
      throw Fault{"hazard", first_lane(exposed), suspect};
    open.lanes &= ~lanes;
  }
  for (u32 suspect : instruction.roles.produces) {
    Open& open = open_[suspect];
    open = {time_, open.lanes | lanes};
  }
}

std::vector<u64> Watch::path_since(u64 time) const {
  auto is_earlier = [&](const Step& step) { return step.time < time; };
  size_t producer = std::partition_point(history_.begin(), history_.end(), is_earlier) - history_.begin();
  std::vector<u64> path;
  for (size_t n = producer - std::min(producer, kLeadIn); n < history_.size(); ++n)
    path.push_back(history_[n].address);
  return path;
}

// Keeps the latest runs of each instruction.
void Watch::shorten() {
  std::unordered_map<u64, int> repeats;
  std::vector<Step> kept;
  for (auto step = history_.rbegin(); step != history_.rend(); ++step)
    if (++repeats[step->address] <= kMostRepeats) kept.push_back(*step);
  history_.assign(kept.rbegin(), kept.rend());
  room_ = std::max(kLeastRoom, 4 * history_.size());
}

}  // namespace gpuasm::emulator
