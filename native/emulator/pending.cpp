#include "emulator/call.hpp"
#include "emulator/context.hpp"

namespace gpuasm::emulator {
namespace {

// Clocks and their users' records have room for no more.
constexpr size_t kMostQueues = 60'000;
// Code that gives up waiting has done so long before.
constexpr u32 kMostIdlePolls = 200'000;

template <class T>
bool contains(const std::vector<T>& items, T item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

struct Named {
  u32 name, counter;
};
struct Counted {
  u32 counter, left;
};

void begin_work(const Call& call, const u32& name) { call.context.pending.begin(call.context, name); }
void end_work(const Call& call, const u32&) { call.context.pending.end(call.context); }

void commit(const Call& call, const Named& queue) {
  if (call.lanes) call.context.pending.commit(call.context, queue.name, queue.counter);
}

void wait_for_work(const Call& call, const Counted& until) {
  if (call.lanes) call.context.pending.wait(call.context, until.counter, until.left);
}

void poll_again(const Call& call, const u32&) {
  if (call.lanes && ++call.context.pending.idle_polls > kMostIdlePolls)
    throw Fault{"polling", first_lane(call.lanes)};
}

}  // namespace

void Pending::reset(u32 cluster_warps) {
  if (is_used() || !barriers.empty()) *this = Pending();
  idle_polls = 0;
  warps_ = cluster_warps;
}

Mark Pending::issued(Context& context, u32 name) {
  auto [found, is_new] = numbers_.try_emplace({context.warp->number, name}, warps_ + queues_.size());
  if (is_new) {
    if (queues_.size() == kMostQueues) throw Fault{"too many queues of asynchronous work"};
    for (Block& block : context.blocks) {
      if (!is_used() && !context.launch.finds_races) block.races.reset(block.shared.size(), warps_);
      for (Warp& warp : block.warps) warp.clock.counts.resize(found->second + 1);
    }
    queues_.push_back({context.warp->number});
  }
  return {found->second, queues_[found->second - warps_].count};
}

// A queue works in order, so its work sees what it did before, though its warp does not.
void Pending::begin(Context& context, u32 name) {
  current = issued(context, name).queue;
  known_before_ = std::exchange(context.warp->clock.counts[current], ++queues_[current - warps_].count);
}

void Pending::end(Context& context) { context.warp->clock.counts[std::exchange(current, 0)] = known_before_; }

void Pending::commit(Context& context, u32 name, u32 counter) {
  committed_[{context.warp->number, counter}].push_back(issued(context, name));
}

void Pending::wait(Context& context, u32 counter, u32 left) {
  auto found = committed_.find({context.warp->number, counter});
  if (found == committed_.end()) return;
  for (std::deque<Mark>& marks = found->second; marks.size() > left; marks.pop_front()) {
    u32& known = context.warp->clock.counts[marks.front().queue];
    known = std::max(known, marks.front().count);
    complete(context, marks.front(), signals.size());
  }
}

void Pending::complete(Context& context, Mark mark, size_t limit) {
  std::deque<Range>& ranges = queues_[mark.queue - warps_].ranges;
  while (!ranges.empty() && ranges.front().touch.count <= mark.count) ranges.pop_front();
  auto is_due = [&](const Signal& signal) {
    return signal.after.queue == mark.queue && signal.after.count <= mark.count;
  };
  auto last = signals.begin() + limit;
  for (auto signal = signals.begin(); signal != last; ++signal)
    if (is_due(*signal)) deliver(context, *signal);
  signals.erase(std::remove_if(signals.begin(), last, is_due), last);
}

void Pending::note(const Memory::Mapped& region, u64 address, u32 size, const Touch& touch) {
  bool writes = touch.kind != Touch::kRead;
  if (!region.writable) return;
  if (!contains(regions_[writes], &region)) regions_[writes].push_back(&region);
  queues_[current - warps_].ranges.push_back({address, address + size, touch});
}

// Asynchronous writes are not compared with each other: they may be reductions.
const Touch* Pending::rival(const Memory::Mapped& region, u64 address, u32 size, bool writes) const {
  bool minds[] = {writes && contains(regions_[0], &region),
                  !(writes && current) && contains(regions_[1], &region)};
  if (!minds[0] && !minds[1]) return nullptr;
  for (const Queue& queue : queues_)
    for (const Range& range : queue.ranges)
      if (range.start < address + size && address < range.end && minds[range.touch.kind != Touch::kRead])
        return &range.touch;
  return nullptr;
}

std::vector<Primitive> pending_primitives() {
  return {called<begin_work>("begin_work"), called<end_work>("end_work"), called<commit>("commit"),
          called<wait_for_work>("wait_for_work"), called<poll_again>("poll_again")};
}

}  // namespace gpuasm::emulator
