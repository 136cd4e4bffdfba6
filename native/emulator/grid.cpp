// Runs a grid on all cores, with the result of running its clusters in order. See `memory.hpp`.
#include <cfenv>
#include <chrono>
#include <condition_variable>
#include <thread>

#include "emulator/context.hpp"

namespace gpuasm::emulator {
namespace {

constexpr auto kPollEvery = std::chrono::milliseconds(50);
// Clusters are handed out in batches of about this many instructions, so that workers seldom meet.
constexpr u64 kBatchInstructions = 100'000;

struct Stopped {};
struct WrongGuess {};

// What the workers share. All but the atomics is guarded by `mutex`.
struct Grid {
  const Launch& launch;
  u64 clusters;
  std::mutex mutex{};
  std::condition_variable changed{};
  u64 handed_out = 0;
  int working = 0;
  std::atomic<u64> finished{0}, executed{0};  // the clusters that have ended, and their instructions
  std::atomic<bool> stopped{false};
  // The instructions of the earliest batch that has not. It changes often, so it has a cache line to itself.
  alignas(kAlignment) std::atomic<u64> underway{0};
  alignas(kAlignment) std::vector<Count> counts{};
  std::vector<u64> ends{};
  std::optional<Fault> fault{};
  std::exception_ptr error{};

  void stop(std::exception_ptr why) {
    std::lock_guard lock(mutex);
    if (!error) error = why;
    stopped = true;
    changed.notify_all();
  }
};

class Worker : public Context {
 public:
  Worker(Grid& grid, Host& host, Code& code, const Memory& memory)
      : Context(grid.launch, host, code, memory), grid_(grid) {}

  void work() {
    std::fesetenv(FE_DFL_ENV);
    while (take_batch()) {
      try {
        attempt();
      } catch (const WrongGuess&) {
        attempt();
      }
    }
  }

  void take_turn() override {
    if (!is_guessing) return;
    wait_for_turn();
    if (!journal.is_current() || granted > launch.limit - grid_.executed) throw WrongGuess();
    journal.apply();
    is_guessing = false;
  }

  void ask_for(u32 wanted) override {
    if (grid_.stopped) throw Stopped();
    if (grid_.finished == first_) take_turn();
    if (!is_guessing) grid_.underway.store(executed, std::memory_order_relaxed);
    u64 left = launch.limit - grid_.executed;
    if (is_guessing && (left < executed || left - executed < wanted)) {
      take_turn();  // only then is it known where exactly the limit falls
      left = launch.limit - grid_.executed;
    }
    granted = executed + std::min<u64>(wanted, left - executed);
  }

 private:
  bool take_batch() {
    std::lock_guard lock(grid_.mutex);
    u64 left = grid_.clusters - grid_.handed_out;
    if (!left || grid_.stopped) return false;
    u64 size = grid_.finished ? kBatchInstructions / (grid_.executed / grid_.finished + 1) : 0;
    first_ = grid_.handed_out;
    end_ = grid_.handed_out += std::clamp<u64>(size, 1, (left + launch.workers - 1) / launch.workers);
    return true;
  }

  void wait_for_turn() {
    std::unique_lock lock(grid_.mutex);
    grid_.changed.wait(lock, [&] { return grid_.stopped || grid_.finished == first_; });
    if (grid_.stopped) throw Stopped();
  }

  void attempt() {
    journal.clear();
    counts.assign(counts.size(), Count());
    ends.assign(ends.size(), 0);
    executed = granted = 0;
    is_guessing = grid_.finished != first_;
    std::optional<Fault> fault;
    try {
      for (u64 index = first_; index < end_; ++index) {
        if (launch.traced && cluster_of(launch, launch.traced->first) == index) take_turn();
        run_cluster(*this, index);
      }
    } catch (const Fault& found) {
      fault = found;
    }
    take_turn();
    finish(fault);
  }

  void finish(const std::optional<Fault>& fault) {
    std::lock_guard lock(grid_.mutex);
    if (grid_.counts.size() < counts.size()) grid_.counts.resize(counts.size());
    for (size_t number = 0; number < counts.size(); ++number) {
      Count& total = grid_.counts[number];
      total.executed += counts[number].executed;
      total.sectors += counts[number].sectors;
      total.passes += counts[number].passes;
      total.conflicts += counts[number].conflicts;
    }
    if (grid_.ends.size() < ends.size()) grid_.ends.resize(ends.size());
    for (size_t place = 0; place < ends.size(); ++place) grid_.ends[place] += ends[place];
    grid_.underway = 0;
    grid_.executed += executed;
    if (fault) {
      grid_.fault = fault;
      grid_.stopped = true;
    } else {
      grid_.finished = end_;
    }
    grid_.changed.notify_all();
  }

  Grid& grid_;
  u64 first_ = 0, end_ = 0;
};

}  // namespace

Outcome run(const Launch& launch, Host& host) {
  Memory memory(launch.regions);
  Code code(launch, host);
  Grid grid{launch, u64(launch.grid[0]) * launch.grid[1] * launch.grid[2] / launch.cluster_size()};
  std::condition_variable all_done;
  auto work = [&] {
    try {
      Worker(grid, host, code, memory).work();
    } catch (const Stopped&) {
    } catch (...) {
      grid.stop(std::current_exception());
    }
    std::lock_guard lock(grid.mutex);
    if (!--grid.working) all_done.notify_one();
  };

  std::vector<std::thread> threads;
  try {
    std::unique_lock lock(grid.mutex);
    while (threads.size() < std::min<u64>(launch.workers, grid.clusters)) {
      threads.emplace_back(work);
      ++grid.working;
    }
    while (!all_done.wait_for(lock, kPollEvery, [&] { return !grid.working; })) {
      lock.unlock();
      host.poll(grid.finished * launch.cluster_size(), grid.executed + grid.underway);
      lock.lock();
    }
  } catch (...) {
    grid.stop(std::current_exception());
  }
  for (std::thread& thread : threads) thread.join();
  if (grid.error) std::rethrow_exception(grid.error);

  code.count_stretches(grid.ends, grid.counts);
  Outcome outcome{grid.fault, {}};
  for (u32 number = 0; number < grid.counts.size(); ++number)
    if (grid.counts[number].executed)
      outcome.counts.emplace_back(code.numbered(number).address, grid.counts[number]);
  return outcome;
}

}  // namespace gpuasm::emulator
