#include "program/paths.hpp"

#include <map>
#include <tuple>

namespace gpuasm::flow {
namespace {

constexpr int kMaxCallDepth = 16;
// Calls are followed until the copies have this many steps for each instruction, beside a fixed allowance.
constexpr size_t kCopies = 32, kSpareSteps = 1 << 18;

class Builder {
 public:
  Builder(Paths& paths, const Routine& routine, const Vocabulary& vocabulary, Lexicon& lexicon)
      : paths_(paths), routine_(routine), vocabulary_(vocabulary), lexicon_(lexicon) {
    std::vector<bool> is_start(routine.count() + 1);
    is_start[0] = is_start[routine.count()] = true;
    for (const Transfer& transfer : routine.transfers) {
      is_start[transfer.index + 1] = true;
      for (uint32_t target : transfer.targets) is_start[target] = true;
    }
    for (uint32_t index = 0; index <= routine.count(); ++index) {
      if (is_start[index]) starts_.push_back(index);
    }
    transfers_.resize(starts_.size() - 1);
    first_copies_.resize(starts_.size() - 1, kNone);
    for (const Transfer& transfer : routine.transfers)
      transfers_[block_at(transfer.index + 1) - 1] = &transfer;
  }

  void build() {
    lexicon_.start(routine_.count());
    paths_.steps.reserve(routine_.count());
    for (uint32_t block = 0; block < transfers_.size(); ++block) {
      if (first_copies_[block] != kNone) continue;
      paths_.roots.push_back(node({block, 0, 0}));
      for (size_t number = paths_.roots.back(); number < paths_.nodes.size(); ++number) expand(number);
      if (!block) paths_.reached = paths_.nodes.size();
    }
  }

 private:
  // A block, the chain of calls that has led there, and the bank.
  using Place = std::tuple<uint32_t, uint32_t, uint8_t>;

  struct Chain {
    uint32_t outer, resumption;  // the chain and the block to return to
    int depth;
  };

  uint32_t block_at(uint32_t index) const {
    return std::lower_bound(starts_.begin(), starts_.end(), index) - starts_.begin();
  }

  uint32_t node(const Place& place) {
    int& first = first_copies_[std::get<0>(place)];
    if (first == kNone) {
      first = places_.size();
    } else if (places_[first] == place) {
      return first;
    } else if (auto [found, is_new] = other_copies_.try_emplace(place, places_.size()); !is_new) {
      return found->second;
    }
    places_.push_back(place);
    paths_.nodes.emplace_back();
    return places_.size() - 1;
  }

  uint32_t chain(uint32_t outer, uint32_t resumption) {
    auto [found, is_new] = chain_numbers_.try_emplace({outer, resumption}, chains_.size());
    if (is_new) chains_.push_back({outer, resumption, chains_[outer].depth + 1});
    return found->second;
  }

  void expand(uint32_t number) {
    auto [block, calls, bank] = places_[number];
    Node made;
    made.index = starts_[block];
    made.first = paths_.steps.size();
    for (uint32_t index = made.index; index < starts_[block + 1]; ++index) {
      uint32_t offset = routine_.offsets[index], size = routine_.offsets[index + 1] - offset;
      const Word& word = lexicon_.word(routine_.code.substr(offset), size, bank);
      if (word.is(vocabulary_.sets_bank)) bank = vocabulary_.bank.of(word.bits);
      paths_.steps.push_back(&word);
      paths_.sides.add(word.sides);
    }
    made.end = paths_.steps.size();
    made.first_edge = paths_.edges.size();
    link(made, {block, calls, bank});
    made.end_edge = paths_.edges.size();
    paths_.nodes[number] = made;
  }

  // `place` has the bank at the end of the block.
  void link(Node& made, const Place& place) {
    uint32_t next = std::get<0>(place) + 1, calls = std::get<1>(place);
    auto add = [&](uint32_t block, uint32_t chain, bool is_taken) {
      if (block < transfers_.size())
        paths_.edges.push_back({node({block, chain, std::get<2>(place)}), is_taken});
    };
    const Transfer* transfer = transfers_[next - 1];
    if (!transfer) return add(next, calls, false);
    made.kind = transfer->kind;
    made.escapes = transfer->escapes;
    if (made.kind == Ending::kReturn && calls) {
      made.escapes = false;
      add(chains_[calls].resumption, chains_[calls].outer, true);
    } else if (made.kind == Ending::kCall && !transfer->targets.empty() && is_exhausted(calls)) {
      made.escapes = true;
      if (paths_.abandoned == kNone) paths_.abandoned = transfer->index;
    } else {
      for (uint32_t target : transfer->targets) {
        add(block_at(target), made.kind == Ending::kCall ? chain(calls, next) : calls, true);
      }
    }
    if (transfer->is_conditional || made.calls_unknown_code()) add(next, calls, false);
  }

  bool is_exhausted(uint32_t calls) const {
    return chains_[calls].depth == kMaxCallDepth ||
           paths_.steps.size() > kCopies * routine_.count() + kSpareSteps;
  }

  Paths& paths_;
  const Routine& routine_;
  const Vocabulary& vocabulary_;
  Lexicon& lexicon_;
  std::vector<uint32_t> starts_;            // of each block, and then the end
  std::vector<const Transfer*> transfers_;  // by block
  std::vector<int> first_copies_;           // by block
  std::map<Place, uint32_t> other_copies_;
  std::vector<Place> places_;  // by node
  std::vector<Chain> chains_ = {{0, 0, 0}};
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> chain_numbers_;
};

}  // namespace

Paths::Paths(const Routine& routine, const Vocabulary& vocabulary, Lexicon& lexicon) {
  Builder(*this, routine, vocabulary, lexicon).build();
}

std::vector<uint32_t> Paths::order() const {
  std::vector<uint32_t> finished;
  std::vector<bool> seen(nodes.size());
  std::vector<std::pair<uint32_t, uint32_t>> stack;  // a node, and its next edge
  for (uint32_t root : roots) {
    seen[root] = true;
    stack.emplace_back(root, nodes[root].first_edge);
    while (!stack.empty()) {
      auto& [node, edge] = stack.back();
      if (edge == nodes[node].end_edge) {
        finished.push_back(node);
        stack.pop_back();
      } else if (uint32_t next = edges[edge++].node; !seen[next]) {
        seen[next] = true;
        stack.emplace_back(next, nodes[next].first_edge);
      }
    }
  }
  return {finished.rbegin(), finished.rend()};
}

}  // namespace gpuasm::flow
