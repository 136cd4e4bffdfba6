#include "emulator/warp.hpp"

namespace gpuasm::emulator {
namespace {

// After this many turns, lanes that never yield let others run, and lanes that spin are no longer waited for.
constexpr u32 kPatience = 128;

}  // namespace

void Warp::park(const Parked& group) {
  parked.push_back(group);
  activate(active & ~group.lanes);
}

void Warp::exit(u64 lanes) {
  live &= ~lanes;
  activate(active & ~lanes);
  if (!live) --block->live_warps;
  for (u32 rest = block->used_barriers; rest; rest &= rest - 1) block->settle(*this, first_lane(rest));
}

u64 Warp::awaited(const Parked& group) const {
  return reinterpret_cast<const u32*>(registers + group.key)[first_lane(group.lanes)] & live;
}

bool Warp::wait_alike(const Parked& a, const Parked& b) const {
  return a.reason == b.reason && a.key == b.key && (a.reason == Parked::kBarrier || awaited(a) == awaited(b));
}

bool Warp::can_leave(const Parked& group) const {
  if (group.reason == Parked::kBarrier) return block->barriers[group.key].round != round[group.key];
  u64 present = 0;
  for (const Parked& other : parked)
    if (wait_alike(group, other)) present |= other.lanes;
  return !(awaited(group) & ~present);
}

// Makes the waiting groups that pass `test` ready, as one group where they go on at the same place.
template <class Test>
bool Warp::release(Test test) {
  u64 leaving = 0;
  for (const Parked& group : parked)
    if (group.reason != Parked::kReady && test(group)) leaving |= group.lanes;
  if (!leaving) return false;
  for (size_t n = 0; n < parked.size(); ++n) {
    if (!(parked[n].lanes & leaving)) continue;
    if (parked[n].reason == Parked::kBarrier) {
      const Barrier& barrier = block->barriers[parked[n].key];
      clock.learn(barrier.passed);
      votes = barrier.last_votes;
      voters = barrier.last_voters;
    }
    parked[n].reason = Parked::kReady;
    for (size_t other = parked.size() - 1; other > n; --other) {
      if (!(parked[other].lanes & leaving) || parked[other].next != parked[n].next) continue;
      parked[n].lanes |= parked[other].lanes;
      parked.erase(parked.begin() + other);
    }
  }
  return true;
}

bool Warp::give_up_rejoining() {
  bool gave_up = release([](const Parked& group) { return group.reason == Parked::kRejoin; });
  is_split |= gave_up;
  return gave_up;
}

bool Warp::resume() {
  // Groups that wait for the same thing mostly follow each other, and get the same answer.
  const Parked* asked = nullptr;
  bool answer = false;
  release([&](const Parked& group) {
    if (!asked || !wait_alike(*asked, group)) answer = can_leave(*(asked = &group));
    return answer;
  });
  auto is_ready = [](const Parked& group) { return group.reason == Parked::kReady; };
  auto ready = std::find_if(parked.begin(), parked.end(), is_ready);
  if (ready == parked.end()) {
    // Lanes that wait for something else will not come to a rejoining, and may need those who wait there.
    auto is_elsewhere = [](const Parked& group) { return group.reason != Parked::kRejoin; };
    if (!is_split && std::none_of(parked.begin(), parked.end(), is_elsewhere)) return false;
    if (!give_up_rejoining()) return false;
    ready = std::find_if(parked.begin(), parked.end(), is_ready);
  }
  next = ready->next;
  activate(ready->lanes);
  parked.erase(ready);
  if (parked.empty()) turns = 0;
  return true;
}

void Warp::end_turn(bool is_spinning) {
  if (!active) return;
  bool is_overdue = ++turns % kPatience == 0;
  if (is_spinning && is_overdue) give_up_rejoining();
  if (is_spinning || is_overdue) park({next, next, active});
}

void Block::arrive(Warp& warp, u32 number, u64 lanes, u32 expected, u64 votes) {
  Barrier& barrier = barriers[number];
  used_barriers |= 1u << number;
  if (number == kClusterBarrier)
    for (Block& block : *cluster) block.used_barriers |= 1u << number;
  barrier.expected = expected;
  barrier.votes += __builtin_popcountll(votes);
  barrier.voters += __builtin_popcountll(lanes);
  warp.arrived[number] |= lanes;
  warp.round[number] = barrier.round;
  settle(warp, number);
}

void Block::settle(Warp& warp, u32 number) {
  Barrier& barrier = barriers[number];
  if (warp.arrived[number] && !(warp.live & ~warp.arrived[number])) {
    warp.arrived[number] = 0;
    warp.publish(barrier.gathered);
    ++barrier.arrived;
  }
  if (number == kClusterBarrier) return settle_cluster();
  if (!barrier.arrived || barrier.arrived < (barrier.expected ? barrier.expected : live_warps)) return;
  if (!barrier.expected) barrier.gathered.learn(ended());
  barrier.passed = barrier.gathered;
  barrier.last_votes = std::exchange(barrier.votes, 0);
  barrier.last_voters = std::exchange(barrier.voters, 0);
  barrier.arrived = 0;
  ++barrier.round;
}

void Block::settle_cluster() {
  auto has_arrived = [](const Block& block) {
    auto is_there = [&](const Warp& warp) {
      bool is_in_round = warp.round[kClusterBarrier] == block.barriers[kClusterBarrier].round;
      return !warp.live || (is_in_round && !warp.arrived[kClusterBarrier]);
    };
    return std::all_of(block.warps.begin(), block.warps.end(), is_there);
  };
  if (!std::all_of(cluster->begin(), cluster->end(), has_arrived)) return;
  Clock all;
  for (Block& block : *cluster) {
    all.learn(block.barriers[kClusterBarrier].gathered);
    all.learn(block.ended());
  }
  for (Block& block : *cluster) {
    block.barriers[kClusterBarrier].passed = all;
    ++block.barriers[kClusterBarrier].round;
  }
}

void Block::reset_barriers(size_t cluster_warps) {
  for (; used_barriers; used_barriers &= used_barriers - 1) {
    Barrier& barrier = barriers[first_lane(used_barriers)];
    for (Warp& warp : warps)
      warp.arrived[first_lane(used_barriers)] = warp.round[first_lane(used_barriers)] = 0;
    barrier = Barrier();
    barrier.gathered.reset(cluster_warps);
    barrier.passed.reset(cluster_warps);
  }
  ended_.counts.clear();
  gathered_warps_ = 0;
}

const Clock& Block::ended() {
  u32 count = warps.size() - live_warps;
  if (std::exchange(gathered_warps_, count) == count) return ended_;
  for (const Warp& warp : warps)
    if (!warp.live) ended_.learn(warp.clock);
  return ended_;
}

}  // namespace gpuasm::emulator
