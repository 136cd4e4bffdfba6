#include "program/spacing.hpp"

#include <set>
#include <tuple>

namespace gpuasm::flow {
namespace {

// Two steps that are too close unless something is inserted.
struct Pair {
  uint32_t consumer;  // an index
  uint32_t spacing, node, step;
  int reg;
  const Word* word;  // the consumer's
};

// Walks on from a producer as far as one spacing reaches.
class Search {
 public:
  Search(const Vocabulary& vocabulary, const Paths& paths) : sides_(vocabulary.sides), paths_(paths) {}

  // Calls `meet(index, word, register, missing steps)` for each consumer that is too close.
  template <class Meet>
  void run(const Spacing& spacing, uint32_t node, uint32_t step, Meet meet) {
    spacing_ = &spacing;
    producer_ = paths_.steps[step];
    follow({node, step + 1, spacing.distance, spacing.outlasted_after, 0, nullptr}, meet);
    while (!stack_.empty()) {
      Position position = stack_.back();
      stack_.pop_back();
      follow(position, meet);
    }
    few_seen_.clear();
    if (!many_seen_.empty()) many_seen_.clear();
  }

  // These narrow the search for a pair that is known to be close.
  const Insertions* inserted = nullptr;
  const Pair* followed = nullptr;
  bool is_sure = false;

 private:
  struct Position {
    uint32_t node, step;
    int left;          // how many steps are missing
    int outlasts;      // how many more instructions of `outlasted_by` it takes to end the hazard
    size_t stage;      // how many of the `via` sides were passed
    const Word* last;  // the last of them, where the consumer must share a register with it
  };
  using Key = std::tuple<uint32_t, int, int, size_t, const Word*>;

  template <class Meet>
  void follow(Position at, Meet& meet) {
    const Spacing& spacing = *spacing_;
    const Node& node = paths_.nodes[at.node];
    for (; at.step < node.end; ++at.step) {
      const Word& word = *paths_.steps[at.step];
      if (inserted && !pass_insertions(at, node.index_of(at.step))) return;
      if (at.stage == spacing.via.size()) {
        int reg = kNone;
        if (at.left > 0 && word.is(spacing.second) && is_linked(word, at.last, reg))
          meet(node.index_of(at.step), word, reg, at.left);
      } else if (word.is(spacing.via[at.stage])) {
        branch_off(at, word);
      }
      if (!pass(at, word) || hides(word)) return;
    }
    if (node.calls_unknown_code()) return;
    for (const Edge& edge : paths_.edges_of(node)) {
      // A branch that is taken lasts longer than it counts for, and shipped code relies on that.
      if (edge.is_taken && is_sure) continue;
      at.node = edge.node;
      at.step = paths_.nodes[edge.node].first;
      if (is_new({at.node, at.left, at.outlasts, at.stage, at.last})) stack_.push_back(at);
    }
  }

  // Also goes on with `word` taken for the next of the `via` sides.
  void branch_off(Position at, const Word& word) {
    ++at.step;
    ++at.stage;
    if (at.stage == spacing_->via.size() && spacing_->distance_after_via) {
      at.left = spacing_->distance_after_via;
      at.last = &word;
    } else if (!pass(at, word)) {
      return;
    }
    stack_.push_back(at);
  }

  // Whether the hazard lasts beyond `word`.
  bool pass(Position& at, const Word& word) const {
    if (spacing_->distance != kUnbounded)
      at.left -= spacing_->counts == kNone ? word.states : word.is(spacing_->counts);
    if (is_sure && word.is(spacing_->paced_by)) at.left = std::min(at.left, spacing_->distance_after_pace);
    if (word.is(spacing_->outlasted_by) && !--at.outlasts) return false;
    return at.left > 0 && !word.is(spacing_->ended_by);
  }

  bool pass_insertions(Position& at, uint32_t index) const {
    auto found = inserted->find(index);
    if (found == inserted->end()) return true;
    return std::all_of(found->second.begin(), found->second.end(),
                       [&](const Word* word) { return pass(at, *word); });
  }

  // Whether `word` takes the producer's place. A compiler looks only at the nearest of a kind, so where
  // another of that kind meets the consumer, the pair is not sure.
  bool hides(const Word& word) const {
    if (!followed || followed->reg == kNone) return false;
    bool is_alike = word.is(spacing_->hidden_by);
    if (word.writes({uint16_t(followed->reg), uint16_t(followed->reg + 1)}) && (is_sure || is_alike))
      return true;
    return is_sure && is_alike &&
           shared(word, spacing_->hidden_by, *followed->word, Spacing::kOverlap) != kNone;
  }

  bool is_linked(const Word& consumer, const Word* last, int& reg) const {
    const Spacing& spacing = *spacing_;
    bool has_same_name = consumer.operation->name == producer_->operation->name;
    if (spacing.peers == (has_same_name ? Spacing::kOtherName : Spacing::kSameName)) return false;
    if (spacing.field.of(consumer.bits) != spacing.field.of(producer_->bits)) return false;
    if (spacing.link == Spacing::kUnrelated) return true;
    reg = shared(*producer_, spacing.first, consumer, spacing.link);
    if (reg == kNone || !last) return reg != kNone;
    int other = shared(*last, spacing.via.back(), consumer, Spacing::kOverlap);
    return other != kNone && other != reg;
  }

  int shared(const Word& earlier, int side, const Word& consumer, Spacing::Link link) const {
    const Selection& taken = sides_[spacing_->second].selection;
    for (const Usage& given : earlier.uses) {
      if (!sides_[side].selection.takes(given)) continue;
      for (const Usage& use : consumer.uses) {
        if (!taken.meets(use, given)) continue;
        bool is_same = use.first == given.first && use.end == given.end;
        if (link != (is_same ? Spacing::kDifferent : Spacing::kSame)) return std::max(use.first, given.first);
      }
    }
    return kNone;
  }

  bool is_new(const Key& key) {
    if (std::find(few_seen_.begin(), few_seen_.end(), key) != few_seen_.end()) return false;
    if (few_seen_.size() == 16) return many_seen_.insert(key).second;
    few_seen_.push_back(key);
    return true;
  }

  const std::vector<Side>& sides_;
  const Paths& paths_;
  const Spacing* spacing_ = nullptr;
  const Word* producer_ = nullptr;
  std::vector<Position> stack_;
  std::vector<Key> few_seen_;
  std::set<Key> many_seen_;
};

std::vector<Pair> close_pairs(const std::vector<Spacing>& spacings, const Paths& paths,
                              const Request& request, Search& search) {
  SideSet producers;
  std::vector<uint32_t> by_producer[kMaxSides];
  auto occurs = [&](int side) { return paths.sides.has(side); };
  for (size_t number = 0; number < spacings.size(); ++number) {
    const Spacing& spacing = spacings[number];
    if (!request.rules[spacing.rule] || !occurs(spacing.first) || !occurs(spacing.second)) continue;
    if (!std::all_of(spacing.via.begin(), spacing.via.end(), occurs)) continue;
    producers.add(spacing.first);
    by_producer[spacing.first].push_back(number);
  }
  std::vector<Pair> pairs;
  if (!producers.meets(producers)) return pairs;
  for (uint32_t node = 0; node < paths.nodes.size(); ++node) {
    for (uint32_t step = paths.nodes[node].first; step < paths.nodes[node].end; ++step) {
      paths.steps[step]->sides.each_in(producers, [&](int side) {
        for (uint32_t number : by_producer[side]) {
          search.run(spacings[number], node, step, [&](uint32_t index, const Word& word, int reg, int) {
            pairs.push_back({index, number, node, step, reg, &word});
          });
        }
      });
    }
  }
  return pairs;
}

}  // namespace

std::vector<Hazard> check_spacing(const std::vector<Spacing>& spacings, const Vocabulary& vocabulary,
                                  Lexicon& lexicon, const Paths& paths, const Request& request,
                                  Insertions& inserted) {
  Search search(vocabulary, paths);
  search.is_sure = request.is_sure;
  std::vector<Pair> pairs = close_pairs(spacings, paths, request, search);
  std::stable_sort(pairs.begin(), pairs.end(),
                   [](const Pair& a, const Pair& b) { return a.consumer < b.consumer; });

  std::vector<Hazard> hazards;
  search.inserted = &inserted;
  for (auto first = pairs.begin(), end = first; first != pairs.end(); first = end) {
    while (end != pairs.end() && end->consumer == first->consumer) ++end;
    // The fix for the worst pair of a consumer mostly serves the others.
    for (auto round = first; round != end; ++round) {
      Hazard worst{kNone, first->consumer, 0, kNone, 0, 0};
      for (auto pair = first; pair != end; ++pair) {
        const Spacing& spacing = spacings[pair->spacing];
        uint32_t producer = paths.nodes[pair->node].index_of(pair->step);
        search.followed = &*pair;
        search.run(spacing, pair->node, pair->step, [&](uint32_t index, const Word&, int, int missing) {
          if (index != worst.consumer || missing <= worst.amount) return;
          worst = {spacing.rule, index, producer, pair->reg, missing, int(pair->spacing)};
        });
      }
      if (!worst.amount) break;
      const Spacing& spacing = spacings[worst.source];
      std::vector<const Word*>& before = inserted[worst.consumer];
      before.insert(before.end(), spacing.repeats ? worst.amount : 1, &lexicon.word(spacing.filler));
      hazards.push_back(worst);
    }
  }
  return hazards;
}

}  // namespace gpuasm::flow
