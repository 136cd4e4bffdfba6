// Turns the graph of a stretch into ops, whose operands are slots of the frame.
#include <algorithm>

#include "emulator/stretch.hpp"

namespace gpuasm::emulator {
namespace {

bool may_leave(const Node& node) {
  return node.is("jump") || node.is("exit") || node.is("leave") || node.is("leave_unless_all") ||
         node.is("leave_if_any");
}

// The temporaries of one kind. The latest to be freed is used first, because it is in the host's cache.
class Temporaries {
 public:
  Temporaries(u32 start, u32 end, u32 stride) : next_(start), end_(end), stride_(stride) {}

  i32 take() {
    if (free_.empty()) return std::exchange(next_, next_ + stride_);
    i32 offset = free_.back();
    free_.pop_back();
    return offset;
  }
  void give_back(i32 offset) { free_.push_back(offset); }
  bool have_run_out() const { return next_ > end_; }

 private:
  u32 next_, end_, stride_;
  std::vector<i32> free_;
};

class Slots {
 public:
  Slots(Graph& graph, const Launch& launch)
      : launch_(launch), values_(graph.values), nodes_(graph.nodes), slots_(values_.size()) {
    for (size_t id = 0; id < values_.size(); ++id)
      if (values_[id].kind == Value::kRegister) slots_[id].offset = values_[id].offset;
  }

  std::optional<Stretch> assign(const ConstantPlacer& place) {
    find_needed();
    Stretch stretch;
    for (int index = 0; index < int(nodes_.size()); ++index) {
      if (!is_write_back(nodes_[index])) continue;
      stretch.writes_registers = true;
      if (compute_in_register(index)) is_needed_[index] = false;
    }

    Temporaries uniform(kFirstUniformTemporary, launch_.first_register, sizeof(u32));
    Temporaries varying(launch_.registers.size(), launch_.frame_size, launch_.lanes * sizeof(u32));
    for (int index = 0; index < int(nodes_.size()); ++index) {
      if (!is_needed_[index]) continue;
      const Node& node = nodes_[index];
      Op& op = stretch.ops.emplace_back(node.op);
      op.run = node.primitive->handler(op.lanes, launch_.vectors);
      for (int n = 0; n < node.operands; ++n) {
        const Value& value = values_[node.op.at[n]];
        Slot& slot = slots_[node.op.at[n]];
        if (!slot.offset) {
          slot.is_temporary = value.kind == Value::kResult;
          slot.offset =
              slot.is_temporary ? (value.is_uniform ? uniform : varying).take() : place(*value.words);
        }
        op.at[n] = *slot.offset;
      }
      for (int n = 0; n < node.operands; ++n) {
        Slot& slot = slots_[node.op.at[n]];
        if (slot.last_use <= index && std::exchange(slot.is_temporary, false))
          (values_[node.op.at[n]].is_uniform ? uniform : varying).give_back(*slot.offset);
      }
    }
    if (uniform.have_run_out() || varying.have_run_out()) return std::nullopt;
    return stretch;
  }

 private:
  static constexpr int kUnused = -1;

  struct Slot {
    std::optional<i32> offset;
    int last_use = kUnused;  // the index of the last op that reads it
    bool is_temporary = false;
  };

  bool is_write_back(const Node& node) const {
    return node.results && values_[node.op.at[node.first_result]].kind == Value::kRegister;
  }

  // An op is needed if it does more than compute, or if a needed one reads its result.
  void find_needed() {
    is_needed_.resize(nodes_.size());
    for (int index = nodes_.size() - 1; index >= 0; --index) {
      Node& node = nodes_[index];
      auto is_read = [&](Id id) { return slots_[id].last_use != kUnused; };
      const Id* results = node.op.at + node.first_result;
      bool only_computes = node.results && !node.is("load") && !is_write_back(node);
      if (only_computes && std::none_of(results, results + node.results, is_read)) continue;
      is_needed_[index] = true;
      if (only_computes && node.results == 2 && !is_read(results[1])) drop_high_word(node);
      for (int n = 0; n < node.operands; ++n)
        if (!node.is_result(n) && !is_read(node.op.at[n])) slots_[node.op.at[n]].last_use = index;
    }
  }

  bool names(const Node& node, i32 offset) const {
    auto is_there = [&](Id id) { return slots_[id].offset == offset; };
    return std::any_of(node.op.at, node.op.at + node.operands, is_there);
  }

  // Makes the op that computes the value of a write put it in the register, if no other op minds.
  bool compute_in_register(int write) {
    Id value = nodes_[write].low(0);
    i32 target = values_[nodes_[write].op.at[0]].offset;
    if (values_[value].kind != Value::kResult || slots_[value].offset) return false;
    int maker = values_[value].maker;
    bool reads_first = nodes_[maker].primitive->is_lanewise() || nodes_[maker].is("load");
    if (!reads_first && names(nodes_[maker], target)) return false;
    for (int later = maker + 1; later <= slots_[value].last_use; ++later) {
      if (later == write || !is_needed_[later]) continue;
      if (names(nodes_[later], target) || (later < write && may_leave(nodes_[later]))) return false;
    }
    slots_[value].offset = target;
    return true;
  }

  const Launch& launch_;
  const std::vector<Value>& values_;
  std::vector<Node>& nodes_;
  std::vector<Slot> slots_;  // by value
  std::vector<bool> is_needed_;
};

}  // namespace

std::optional<Stretch> assign_slots(Graph& graph, const Launch& launch, const ConstantPlacer& place) {
  return Slots(graph, launch).assign(place);
}

}  // namespace gpuasm::emulator
