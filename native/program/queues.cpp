#include "program/queues.hpp"

#include <queue>

namespace gpuasm::flow {
namespace {

using Exposed = unsigned __int128;
constexpr uint8_t kLater = 255;

// Registers that an unfinished operation holds, on the paths where `known` is true.
struct Entry {
  Registers range;
  uint8_t hold, queue;
  uint8_t age;        // how many later operations its queue has
  uint8_t early_age;  // its age at the block's leading hazard, or kLater
  bool is_chosen;     // it is here only if some branch goes one way
  uint32_t producer;
  Knowledge known;
};

// Registers whose operation has finished on some path, and that nothing has used since.
struct Finished {
  Registers range;
  uint32_t producer;

  bool operator==(const Finished& other) const { return producer == other.producer && range == other.range; }
};

struct State {
  std::vector<Entry> entries;
  std::vector<Finished> finished;  // only in a walk for what is sure
  Exposed exposed = 0;
  Knowledge known;
};

bool covers(const Entry& wider, const Entry& entry) {
  return wider.age <= entry.age && wider.is_chosen <= entry.is_chosen && entry.known.implies(wider.known);
}

// Whether the entries had to change to cover this one.
bool cover(std::vector<Entry>& entries, const Entry& entry) {
  Entry* twin = nullptr;
  for (Entry& own : entries) {
    if (own.hold != entry.hold || !(own.range == entry.range)) continue;
    if (covers(own, entry)) return false;
    if (own.age == entry.age || covers(entry, own)) twin = &own;
  }
  if (!twin) {
    entries.push_back(entry);
  } else if (twin->age == entry.age) {
    twin->known.keep_common(entry.known);
    if (twin->is_chosen && !entry.is_chosen) {
      twin->is_chosen = false;
      twin->producer = entry.producer;
    }
  } else {
    *twin = entry;
  }
  return true;
}

bool has(const std::vector<Finished>& all, const Finished& one) {
  return std::find(all.begin(), all.end(), one) != all.end();
}

bool add_once(std::vector<Finished>& all, const Finished& one) {
  if (has(all, one)) return false;
  all.push_back(one);
  return true;
}

class Walk {
 public:
  Walk(const QueueRules& rules, const Vocabulary& vocabulary, const Paths& paths, const Request& request)
      : rules_(rules),
        sides_(vocabulary.sides),
        paths_(paths),
        request_(request),
        holds_(rules.holds.size()) {
    uint64_t queues = 0;
    for (size_t number = 0; number < holds_.size(); ++number) {
      if (choose(rules.holds[number], holds_[number])) {
        const Hold& hold = rules.holds[number];
        queues |= 1ull << hold.queue;
        react(hold.holder).holds.push_back(number);
        if (hold.released_by != kNone) react(hold.released_by).releases.push_back(number);
      }
    }
    for (size_t number = 0; number < rules.queues.size(); ++number) {
      if (rules.queues[number].depth) react(rules.queues[number].members).ages |= queues & 1ull << number;
    }
    for (const Wait& wait : rules.waits) {
      if (wait.queues & queues) {
        waits_[wait.side].push_back(&wait);
        waiting_sides_.add(wait.side);
      }
    }
  }

  std::vector<Hazard> run() {
    std::vector<uint32_t> order = paths_.order(), ranks(order.size());
    for (uint32_t rank = 0; rank < order.size(); ++rank) ranks[order[rank]] = rank;
    starts_.resize(order.size());
    seen_.resize(order.size());
    found_.resize(order.size());
    // What a loop carries back waits for the next sweep, so the sweeps are about as many as loops are deep.
    std::priority_queue<uint32_t, std::vector<uint32_t>, std::greater<>> sweep, next_sweep;
    std::vector<bool> is_queued(order.size());
    for (uint32_t root : paths_.roots) {
      starts_[root].exposed = request_.has_callers ? exposed_by_others() : 0;
      seen_[root] = is_queued[root] = true;
      sweep.push(ranks[root]);
    }
    while (!sweep.empty()) {
      uint32_t rank = sweep.top(), number = order[rank];
      sweep.pop();
      is_queued[number] = false;
      visit(number);
      Array<Edge> edges = paths_.edges_of(paths_.nodes[number]);
      for (const Edge& edge : edges) {
        if (!carry(edge, request_.is_sure && edges.size() > 1) || is_queued[edge.node]) continue;
        is_queued[edge.node] = true;
        (ranks[edge.node] > rank ? sweep : next_sweep).push(ranks[edge.node]);
      }
      if (sweep.empty()) sweep.swap(next_sweep);
    }
    std::vector<Hazard> all;
    for (auto& hazards : found_) all.insert(all.end(), hazards.begin(), hazards.end());
    return all;
  }

 private:
  // A hold, cut down to the users that the routine has.
  struct ActiveHold {
    std::vector<User> users;
    SideSet user_sides;
    bool guards_reads = false;
  };

  // What an instruction of one side does to the state.
  struct Reaction {
    std::vector<uint8_t> holds, releases;
    uint64_t ages = 0;
  };

  Reaction& react(int side) {
    reacting_sides_.add(side);
    return reactions_[side];
  }

  bool choose(const Hold& hold, ActiveHold& active) {
    if (!paths_.sides.has(hold.holder)) return false;
    if (hold.only_with != kNone && !paths_.sides.has(hold.only_with)) return false;
    for (const User& user : hold.users) {
      if (user.rule != kNone && !request_.rules[user.rule]) continue;
      // A load that nothing else uses may still be used by a word of data.
      if (!paths_.sides.has(user.side) && request_.unknown_rule == kNone) continue;
      uint8_t access = sides_[user.side].selection.access;
      active.users.push_back(user);
      active.user_sides.add(user.side);
      active.guards_reads |= access & kReads;
      if (!access) blind_sides_.add(user.side);
    }
    return std::any_of(active.users.begin(), active.users.end(),
                       [](User user) { return user.rule != kNone; });
  }

  bool carry(const Edge& edge, bool is_choice) {
    State& start = starts_[edge.node];
    Knowledge known = state_.known;
    known.learn(edge.tells);
    bool is_first = !seen_[edge.node];
    bool has_changed = is_first || state_.exposed & ~start.exposed || !known.implies(start.known);
    seen_[edge.node] = true;
    start.exposed |= state_.exposed;
    is_first ? start.known.learn(known) : start.known.keep_common(known);
    for (Entry entry : state_.entries) {
      if (entry.known.contradicts(edge.tells)) continue;
      bool is_forced = entry.known.yes & edge.tells.yes || entry.known.no & edge.tells.no;
      entry.is_chosen |= is_choice && !is_forced;
      entry.known.learn(edge.tells);
      if (is_first) {
        start.entries.push_back(entry);
      } else {
        has_changed |= cover(start.entries, entry);
      }
    }
    for (const Finished& finished : state_.finished) has_changed |= add_once(start.finished, finished);
    return has_changed;
  }

  void visit(uint32_t number) {
    const Node& node = paths_.nodes[number];
    state_ = starts_[number];
    hazards_ = &found_[number];
    hazards_->clear();
    leader_ = kNone;
    refresh();
    for (uint32_t step = node.first; step < node.end; ++step) {
      const Word& word = *paths_.steps[step];
      if (word.is(rules_.is_wait)) leader_ = kNone;
      if (!state_.entries.empty()) {
        if (!word.operation) meet_data(node.index_of(step));
        word.sides.each_in(waiting_sides_, [&](int side) { apply_waits(word, side); });
        if (may_conflict(word))
          find_conflicts(word, node.index_of(step), node.escapes && step + 1 == node.end);
      }
      if (!state_.finished.empty()) forget_finished(word);
      issue(word, node.index_of(step));
    }
    // By the calling convention, a function waits for everything when it starts and when it returns.
    if (node.calls_unknown_code() && paths_.steps[node.end - 1]->operation) {
      state_.entries.clear();
      state_.finished.clear();
      state_.exposed |= exposed_by_others();
    }
    state_.known.forget(node.changes);
    for (Entry& entry : state_.entries) entry.known.forget(node.changes);
  }

  void apply_waits(const Word& word, int side) {
    for (const Wait* wait : waits_[side]) {
      if (!(wait->queues & busy_queues_)) continue;
      if (wait->if_exposed && !(selected(word, side) & state_.exposed)) continue;
      finish(wait->queues, wait->count.of(word.bits), true);
    }
  }

  // Lets all but the youngest `left` operations of these queues finish.
  void finish(uint64_t queues, int left, bool is_waited) {
    drop([&](const Entry& entry) {
      bool is_over = queues >> entry.queue & 1 && entry.age >= left;
      if (is_over && request_.is_sure && is_waited) add_once(state_.finished, {entry.range, entry.producer});
      return is_over;
    });
    if (!left) busy_queues_ &= ~queues;
  }

  void forget_finished(const Word& word) {
    auto is_used = [&](const Finished& finished) {
      return std::any_of(word.uses.begin(), word.uses.end(),
                         [&](const Usage& use) { return use.touches(finished.range); });
    };
    state_.finished.erase(std::remove_if(state_.finished.begin(), state_.finished.end(), is_used),
                          state_.finished.end());
  }

  // Some path from the producer has the wait. The others may never run.
  bool is_doubtful(const Entry& entry) const {
    return entry.is_chosen && has(state_.finished, {entry.range, entry.producer});
  }

  template <class Test>
  void drop(Test is_over) {
    auto& entries = state_.entries;
    entries.erase(std::remove_if(entries.begin(), entries.end(), is_over), entries.end());
  }

  bool may_conflict(const Word& word) const {
    for (const Usage& use : word.uses) {
      if ((use.access & kWrites ? held_ : unreadable_).touches(use)) return true;
    }
    return word.sides.meets(blind_sides_);
  }

  // Reports the youngest conflict first, since its wait serves the older ones too.
  void find_conflicts(const Word& word, uint32_t index, bool is_leaving) {
    if (request_.is_sure) {
      Selection any{kReads | kWrites, false, ~0u, ~0u};
      drop([&](const Entry& entry) { return word.shared(any, entry.range) != kNone && is_doubtful(entry); });
    }
    bool is_stale = true;
    for (bool is_found = true; is_found;) {
      Hazard youngest{kNone, index, 0, kNone, kLater, 0};
      for (const Entry& entry : state_.entries) {
        const ActiveHold& hold = holds_[entry.hold];
        if (entry.age >= youngest.amount || !word.sides.meets(hold.user_sides)) continue;
        for (const User& user : hold.users) {
          if (!word.is(user.side) || (user.if_leaving && !is_leaving)) continue;
          const Selection& selection = sides_[user.side].selection;
          int reg = selection.access ? word.shared(selection, entry.range) : entry.range.first;
          if (reg == kNone) continue;
          int leader = entry.early_age == kLater ? kNone : leader_;
          reg = entry.range.count() ? reg : kNone;
          youngest = {user.rule, index, entry.producer, reg, entry.age, entry.queue, leader, entry.early_age};
          break;
        }
      }
      is_found = youngest.amount != kLater;
      if (is_found) {
        report(youngest);
        is_stale = false;
      }
    }
    if (is_stale) refresh();
  }

  void report(const Hazard& hazard) {
    if (hazard.rule != kNone) {
      hazards_->push_back(hazard);
      if (hazard.leader == kNone) {
        leader_ = hazard.consumer;
        for (Entry& entry : state_.entries) entry.early_age = entry.age;
      }
    }
    finish(rules_.queues[hazard.source].siblings, hazard.amount, false);
  }

  void meet_data(uint32_t index) {
    while (request_.unknown_rule != kNone && !state_.entries.empty()) {
      const Entry& entry = state_.entries.front();
      report({request_.unknown_rule, index, entry.producer, kNone, 0, entry.queue});
    }
    state_.entries.clear();
  }

  void issue(const Word& word, uint32_t index) {
    const Exposure& exposure = rules_.exposure;
    Exposed read = word.is(exposure.side) ? selected(word, exposure.side) : 0;
    if (exposure.by_pairs) {
      Exposed starts = (read | read >> 1) & ~Exposed(0) / 3;
      state_.exposed |= starts | starts << 1;
    }
    if (word.sides.meets(reacting_sides_)) {
      uint64_t ages = 0;
      word.sides.each_in(reacting_sides_, [&](int side) {
        ages |= reactions_[side].ages;
        for (uint8_t hold : reactions_[side].releases) release(word, hold);
      });
      if (ages & busy_queues_) grow_older(ages);
      word.sides.each_in(reacting_sides_, [&](int side) {
        for (uint8_t hold : reactions_[side].holds) add_entries(word, hold, index);
      });
    }
    if (exposure.ends_with_write) {
      for (const Usage& use : word.uses) {
        if (use.access & kWrites) state_.exposed &= ~as_exposed(use);
      }
    }
    state_.exposed |= read;
  }

  // An operation cannot be issued while its counter is full, so the oldest has finished by then.
  void grow_older(uint64_t queues) {
    bool is_full = false;
    auto is_over = [&](const Entry& entry) {
      return entry.age && entry.age >= rules_.queues[entry.queue].depth;
    };
    for (Entry& entry : state_.entries) {
      if (queues >> entry.queue & 1) {
        ++entry.age;
        is_full |= is_over(entry);
      }
    }
    if (is_full) drop(is_over);
  }

  void release(const Word& word, uint8_t hold) {
    if (!(busy_queues_ >> rules_.holds[hold].queue & 1)) return;
    const Selection& selection = sides_[rules_.holds[hold].released_by].selection;
    drop([&](const Entry& entry) {
      return entry.hold == hold && (!selection.access || word.shared(selection, entry.range) != kNone);
    });
  }

  void add_entries(const Word& word, uint8_t number, uint32_t index) {
    const Hold& hold = rules_.holds[number];
    auto add = [&](Registers range) {
      Entry entry{range, number, uint8_t(hold.queue), 0, kLater, false, index, state_.known};
      if (!range.count() || held_.touches(range)) {
        drop([&](const Entry& own) { return own.hold == number && own.range == range; });
      }
      state_.entries.push_back(entry);
      mark(entry);
    };
    const Selection& selection = sides_[hold.holder].selection;
    if (!selection.access) return add({});
    for (const Usage& use : word.uses) {
      if (!selection.takes(use)) continue;
      if (!hold.if_exposed || as_exposed(use) & state_.exposed) add(use);
    }
  }

  void mark(const Entry& entry) {
    held_.add(entry.range);
    if (holds_[entry.hold].guards_reads) unreadable_.add(entry.range);
    busy_queues_ |= 1ull << entry.queue;
  }

  void refresh() {
    held_ = unreadable_ = {};
    busy_queues_ = 0;
    for (const Entry& entry : state_.entries) mark(entry);
  }

  Exposed as_exposed(const Registers& range) const {
    int first = range.first - rules_.exposure.base;
    return first < 0 || first >= 128 ? 0 : Exposed(low_mask(range.count())) << first;
  }

  Exposed selected(const Word& word, int side) const {
    Exposed found = 0;
    for (const Usage& use : word.uses) {
      if (sides_[side].selection.takes(use)) found |= as_exposed(use);
    }
    return found;
  }

  // An exposure that nothing ends may have come about in a caller or a callee.
  Exposed exposed_by_others() const { return rules_.exposure.ends_with_write ? 0 : ~Exposed(0); }

  const QueueRules& rules_;
  const std::vector<Side>& sides_;
  const Paths& paths_;
  const Request& request_;
  std::vector<ActiveHold> holds_;
  Reaction reactions_[kMaxSides];
  std::vector<const Wait*> waits_[kMaxSides];
  SideSet reacting_sides_, waiting_sides_;
  SideSet blind_sides_;  // of the users that need no register in common

  // By node.
  std::vector<State> starts_;
  std::vector<bool> seen_;
  std::vector<std::vector<Hazard>> found_;

  // Within the node that is being visited. The three summaries of the entries may be out of date, and too
  // large.
  State state_;
  RegisterSet held_, unreadable_;
  uint64_t busy_queues_ = 0;
  std::vector<Hazard>* hazards_ = nullptr;
  int leader_ = kNone;  // the consumer of the first hazard since the last wait
};

}  // namespace

std::vector<Hazard> check_queues(const QueueRules& rules, const Vocabulary& vocabulary, const Paths& paths,
                                 const Request& request) {
  return Walk(rules, vocabulary, paths, request).run();
}

}  // namespace gpuasm::flow
