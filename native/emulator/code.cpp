#include "emulator/code.hpp"

#include <algorithm>
#include <stdexcept>

namespace gpuasm::emulator {
namespace {

// Constants must not move while warps run, so their room is set aside at once. Only what is used is touched.
constexpr size_t kConstantBytes = 24 << 20;
constexpr size_t kMostVerdicts = 4096;
// To copy a gap up to this size is quicker than to start another copy.
constexpr u32 kSmallGap = 256;
// A lowered op is its primitive's number, whether it is uniform, its operands and its parameters.
constexpr size_t kOpNumbers = 2 + kOperands + kParameters;
// An operand with this bit is a constant in its low half.
constexpr i64 kIsConstant = i64(1) << 32;

void finish(const Op*, Frame, Context&) {}

}  // namespace

Vectors best_vectors() {
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
    return kBaseline;
  bool has_avx512 = __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512cd");
  return has_avx512 ? kAvx512 : kAvx2;
#else
  return kBaseline;
#endif
}

const std::vector<Primitive>& primitives() {
  static const std::vector<Primitive> all = [] {
    std::vector<Primitive> found;
    for (auto family : {integer_primitives, float_primitives, lane_primitives, register_primitives,
                        memory_primitives, control_primitives, matrix_primitives, product_primitives,
                        tile_primitives, pending_primitives, phase_primitives})
      for (Primitive& primitive : family()) found.push_back(std::move(primitive));
    return found;
  }();
  return all;
}

Code::Code(const Launch& launch, Host& host, const Memory& memory)
    : launch_(launch),
      host_(host),
      memory_(memory),
      vectors_(Vectors(std::clamp<int>(launch.vectors, kBaseline, best_vectors()))),
      constants_(new char[kConstantBytes + kAlignment]),
      constants_end_(aligned(constants_.get()) + kConstantBytes) {
  prologue_.address = launch.entry;
  assemble(launch.prologue, prologue_);
  written_.clear();  // it writes the same lanes each time
}

const Instruction* Code::at(u64 address, u32 mode) {
  {
    std::shared_lock reading(mutex_);
    if (auto found = by_address_.find({address, mode}); found != by_address_.end()) return found->second;
  }
  std::unique_lock writing(mutex_);
  if (auto found = by_address_.find({address, mode}); found != by_address_.end()) return found->second;
  std::optional<Fetched> fetched = host_.fetch(address, mode);
  if (!fetched) throw Fault{"no code", -1, address};

  Instruction& instruction = instructions_.emplace_back();
  instruction.address = address;
  instruction.mode = mode;
  instruction.number = instructions_.size() - 1;
  instruction.roles = std::move(fetched->roles);
  assemble(fetched->lowered, instruction);
  return by_address_[{address, mode}] = &instruction;
}

const Instruction& Code::numbered(u32 number) {
  std::shared_lock reading(mutex_);
  return instructions_.at(number);
}

bool Code::confirm(u32 suspect, const std::vector<u64>& path) {
  std::unique_lock writing(mutex_);
  if (auto found = verdicts_.find({suspect, path}); found != verdicts_.end()) return found->second;
  if (verdicts_.size() == kMostVerdicts) verdicts_.clear();
  bool verdict = host_.confirm(suspect, path);
  return verdicts_[{suspect, path}] = verdict;
}

std::vector<Extent> Code::written() {
  std::shared_lock reading(mutex_);
  std::vector<Extent> merged;
  for (auto [start, end] : written_) {
    if (merged.empty() || start > merged.back().end + kSmallGap) merged.push_back({start, end});
    merged.back().end = std::max(merged.back().end, end);
  }
  return merged;
}

void Code::assemble(const Lowered& lowered, Instruction& instruction) {
  std::vector<Draft> given = read(lowered);
  note_writes(given);
  FrameHeader header{constants_end_};
  Shortcuts shortcuts{launch_, memory_, Frame{reinterpret_cast<char*>(&header + 1)},
                      [this](u32 value) { return constant(value); }};
  std::optional<i32> mask = shortcuts.mask(given);
  // Room for both forms, so that the first does not move.
  instruction.ops.reserve(2 * (given.size() + 1));
  auto add_form = [&](std::optional<i32> full) {
    size_t start = instruction.ops.size();
    // A trace shows each `write`.
    for (const Draft& draft : launch_.traced ? given : shortcuts.take(given, full))
      instruction.ops.push_back(with_handler(draft));
    bool is_empty = instruction.ops.size() == start;
    instruction.ops.push_back({finish, 1, {}, {}});
    return is_empty ? nullptr : &instruction.ops[start];
  };
  instruction.first[false] = add_form(std::nullopt);
  instruction.first[true] = mask ? add_form(mask) : instruction.first[false];
  instruction.mask = mask.value_or(0);
  instruction.size = lowered.size;
}

Op Code::with_handler(const Draft& draft) const {
  Op op = draft.op;
  op.run = op.lanes == 1 ? draft.primitive->uniform : draft.primitive->varying[vectors_];
  if (!op.run) throw std::logic_error(draft.primitive->name + " has no uniform form");
  return op;
}

void Code::note_writes(const std::vector<Draft>& ops) {
  for (const auto& [primitive, op] : ops) {
    u32 count = primitive->name == "write" ? 1 : primitive->name == "write_indexed" ? op.parameter[0] : 0;
    if (count && written_.emplace(op.at[0], op.at[0] + count * op.lanes * sizeof(u32)).second)
      ++written_version_;
  }
}

std::vector<Draft> Code::read(const Lowered& lowered) {
  std::vector<Draft> ops;
  for (size_t start = 0; start + kOpNumbers <= lowered.ops.size(); start += kOpNumbers) {
    const i64* numbers = lowered.ops.data() + start;
    const Primitive& primitive = primitives().at(numbers[0]);
    bool is_uniform = numbers[1];
    Op op{nullptr, is_uniform ? 1 : launch_.lanes, {}, {}};
    for (int n = 0; n < kOperands; ++n) {
      i64 operand = numbers[2 + n];
      op.at[n] = operand & kIsConstant ? constant(u32(operand)) : i32(operand);
    }
    for (int n = 0; n < kParameters; ++n) op.parameter[n] = u32(numbers[2 + kOperands + n]);
    ops.push_back({&primitive, op});
  }
  return ops;
}

i32 Code::constant(u32 value) {
  if (auto found = constant_offsets_.find(value); found != constant_offsets_.end()) return found->second;
  size_t used = (constant_offsets_.size() + 1) * launch_.lanes * sizeof(u32);
  if (used > kConstantBytes) throw Fault{"too many constants"};
  std::fill_n(reinterpret_cast<u32*>(constants_end_ - used), launch_.lanes, value);
  return constant_offsets_[value] = -i32(used);
}

}  // namespace gpuasm::emulator
