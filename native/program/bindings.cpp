// The Python module gpuasm.program._flow. Its stub, _flow.pyi, documents it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "bindings/python.hpp"
#include "program/reading.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace gpuasm::flow {
namespace {

// A lexicon that has room for more words than this is not kept.
constexpr size_t kMaxWords = 1 << 20;

nb::object as_int(const RegisterSet& set) { return int_from_bytes<sizeof set.limbs>(set.limbs); }

nb::list as_list(const std::vector<Hazard>& hazards) {
  nb::list list;
  for (const Hazard& each : hazards) {
    list.append(nb::make_tuple(each.rule, each.consumer, each.producer, each.reg, each.amount, each.source,
                               each.leader, each.early_amount));
  }
  return list;
}

// The instructions that pass a test, in order.
template <class Test>
std::vector<uint32_t> find(const Paths& paths, Test passes) {
  std::vector<uint32_t> indices;
  for (const Node& node : paths.nodes) {
    for (uint32_t step = node.first; step < node.end; ++step) {
      if (passes(*paths.steps[step])) indices.push_back(node.index_of(step));
    }
  }
  std::sort(indices.begin(), indices.end());
  indices.erase(std::unique(indices.begin(), indices.end()), indices.end());
  return indices;
}

// The same for each of the sides.
std::vector<std::vector<uint32_t>> find_sides(const Paths& paths, const std::vector<int>& sides) {
  std::vector<std::vector<uint32_t>> found(sides.size());
  for (size_t number = 0; number < sides.size(); ++number) {
    int side = sides[number];
    if (side < 0 || side >= kMaxSides || !paths.sides.has(side)) continue;
    found[number] = find(paths, [&](const Word& word) { return word.is(side); });
  }
  return found;
}

// The first instruction that the entry leads to, and past which hazards are not followed.
int first_unchecked(const Paths& paths) {
  uint32_t first = paths.abandoned;
  for (size_t number = 0; number < paths.reached; ++number) {
    const Node& node = paths.nodes[number];
    if (!paths.steps[node.end - 1]->operation) first = std::min(first, node.index_of(node.end - 1));
  }
  return first;
}

// The hash and the equality of words, whatever their places.
struct Alike {
  size_t operator()(const Word* word) const { return word->bits.hash(); }
  bool operator()(const Word* a, const Word* b) const {
    return a->bits == b->bits && a->size == b->size && a->bank == b->bank;
  }
};

class Analysis {
 public:
  Analysis(const Engine& engine, nb::handle vocabulary, nb::handle rules) : vocabulary_(engine) {
    read_vocabulary(vocabulary, vocabulary_);
    if (!rules.is_none()) rules_ = read_rules(rules);
  }

  Analysis(const Analysis&) = delete;

  nb::tuple check(nb::handle code, nb::handle request_object, const std::vector<int>& watched) {
    Buffer buffer(code.attr("data"), 0);
    Routine routine = read_routine(code, buffer.view());
    Request request = read_request(request_object);
    std::vector<Hazard> waits, gaps;
    std::vector<std::vector<uint32_t>> found;
    int unchecked;
    {
      Loan loan(*this);
      nb::gil_scoped_release unlocked;
      Paths paths(routine, vocabulary_, *loan.lexicon);
      find_conditions(paths, vocabulary_);
      waits = check_queues(rules_, vocabulary_, paths, request);
      Insertions inserted;
      for (const Hazard& hazard : waits) {
        // The waits of one consumer may become one instruction.
        std::vector<const Word*>& before = inserted[hazard.consumer];
        if (before.empty()) before.push_back(&loan.lexicon->word(rules_.fillers[hazard.source]));
      }
      gaps = check_spacing(rules_.spacings, vocabulary_, *loan.lexicon, paths, request, inserted);
      found = find_sides(paths, watched);
      unchecked = first_unchecked(paths);
    }
    return nb::make_tuple(as_list(waits), as_list(gaps), found, unchecked);
  }

  std::vector<std::vector<uint32_t>> writers(nb::handle code, const std::vector<uint16_t>& registers) {
    Buffer buffer(code.attr("data"), 0);
    Routine routine = read_routine(code, buffer.view());
    Loan loan(*this);
    nb::gil_scoped_release unlocked;
    Paths paths(routine, vocabulary_, *loan.lexicon);
    std::vector<std::vector<uint32_t>> found;
    for (uint16_t reg : registers)
      found.push_back(find(paths, [&](const Word& word) { return word.writes({reg, uint16_t(reg + 1)}); }));
    return found;
  }

  nb::tuple usage(nb::handle code, const std::vector<int>& watched) {
    Buffer buffer(code.attr("data"), 0);
    Routine routine = read_routine(code, buffer.view());
    Loan loan(*this);
    Paths paths(routine, vocabulary_, *loan.lexicon);
    std::unordered_map<const Word*, Masks, Alike, Alike> known;
    std::vector<Masks> masks(routine.count());
    RegisterSet named;
    for (const Node& node : paths.nodes) {
      for (uint32_t step = node.first; step < node.end; ++step) {
        auto [found, is_new] = known.try_emplace(paths.steps[step]);
        if (is_new) found->second = masks_of(*paths.steps[step], named);
        Masks &own = masks[node.index_of(step)], &copy = found->second;
        own = own[0].is_valid() ? Masks{own[0] | copy[0], own[1] | copy[1], own[2] & copy[2]} : copy;
      }
    }
    nb::list read, written, replaced;
    for (const Masks& each : masks) read.append(each[0]), written.append(each[1]), replaced.append(each[2]);
    return nb::make_tuple(read, written, replaced, as_int(named), find_sides(paths, watched));
  }

 private:
  using Masks = std::array<nb::object, 3>;  // read, written and replaced

  // A lexicon for one call. The GIL guards the spare ones.
  struct Loan {
    explicit Loan(Analysis& owner) : owner(owner) {
      if (owner.spare_.empty()) owner.spare_.push_back(std::make_unique<Lexicon>(owner.vocabulary_));
      lexicon = std::move(owner.spare_.back());
      owner.spare_.pop_back();
    }
    ~Loan() {
      if (lexicon->capacity() < kMaxWords) owner.spare_.push_back(std::move(lexicon));
    }
    Analysis& owner;
    std::unique_ptr<Lexicon> lexicon;
  };

  Masks masks_of(const Word& word, RegisterSet& named) const {
    RegisterSet read, written, replaced;
    for (const Usage& use : word.uses) {
      if (!(use.zones & vocabulary_.live_zones)) continue;
      named.add(use);
      if (use.access & kReads) read.add(use);
      if (use.access & kWrites) written.add(use);
      if (use.access & kWrites && !(use.access & kKeeps) && use.halves == kBoth) replaced.add(use);
    }
    nb::object all = as_int(written);
    bool is_same = std::equal(std::begin(written.limbs), std::end(written.limbs), replaced.limbs);
    return {as_int(read), all, is_same ? all : as_int(replaced)};
  }

  Vocabulary vocabulary_;
  Rules rules_;
  std::vector<std::unique_ptr<Lexicon>> spare_;
};

}  // namespace
}  // namespace gpuasm::flow

NB_MODULE(_flow, module) {
  using gpuasm::flow::Analysis;
  nb::set_leak_warnings(false);
  nb::module_::import_("gpuasm.isa._engine");
  nb::class_<Analysis>(module, "Analysis")
      .def(nb::init<const gpuasm::Engine&, nb::handle, nb::handle>(), "engine"_a, "vocabulary"_a,
           "rules"_a.none())
      .def("check", &Analysis::check, "code"_a, "request"_a, "watched"_a)
      .def("writers", &Analysis::writers, "code"_a, "registers"_a)
      .def("usage", &Analysis::usage, "code"_a, "watched"_a);
}
