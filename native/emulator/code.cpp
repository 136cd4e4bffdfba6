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

void finish(const Op*, Frame, Context&) {}

}  // namespace

Op last_op() { return {finish, 1, {}, {}}; }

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

const Primitive& primitive_named(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Primitive*> found;
    for (const Primitive& primitive : primitives()) found[primitive.name] = &primitive;
    return found;
  }();
  return *by_name.at(name);
}

i32 Constants::place(const Words& words) {
  if (auto found = offsets_.find(words); found != offsets_.end()) return found->second;
  size_t used = (offsets_.size() + 1) * words.size() * sizeof(u32);
  if (used > kConstantBytes) throw Fault{"too many constants"};
  i32 offset = start_ - i32(used);
  std::copy(words.begin(), words.end(), reinterpret_cast<u32*>(base_ + offset));
  return offsets_[words] = offset;
}

Code::Code(const Launch& launch, Host& host)
    : launch_(launch),
      host_(host),
      storage_(new char[2 * kConstantBytes + kAlignment]),
      constants_end_(aligned(storage_.get()) + 2 * kConstantBytes),
      constants_(constants_end_, 0),
      stretch_constants_(constants_end_, -i32(kConstantBytes)),
      starts_(launch.warps()) {
  prologue_.address = launch.entry;
  prologue_.mode = launch.mode;
  assemble(launch.prologue, prologue_);
  written_.clear();  // it writes the same lanes each time

  auto reaches_memory = [](const LoweredOp& op) {
    return op.primitive->name == "load" || op.primitive->name == "store";
  };
  bool is_private = std::none_of(launch.prologue.ops.begin(), launch.prologue.ops.end(), reaches_memory);
  may_defer_prologue_ = prologue_.fits_a_stretch && is_private && !launch.traced;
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
  assemble(std::move(fetched->lowered), instruction);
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

const Stretch* Code::warm(Context& context, Head& head, const Instruction& first, const Premises& premises) {
  if (head.visits.load(std::memory_order_relaxed) >= launch_.warm_up || ++head.visits != launch_.warm_up)
    return nullptr;
  std::unique_lock writing(mutex_);
  std::optional<Stretch> made;
  try {
    auto place = [&](const Words& words) { return stretch_constants_.place(words); };
    made = compile_stretch(context, first, premises, place);
  } catch (const Fault&) {
    // There is no room for its constants, so its instructions go on running one by one.
  }
  if (!made) return nullptr;
  Stretch& stretch = stretches_.emplace_back(std::move(*made));
  stretch.first_end = ends_;
  ends_ += stretch.instructions.size() + 1;
  return head.stretch = &stretch;
}

void Code::count_stretches(const std::vector<u64>& ends, std::vector<Count>& counts) const {
  counts.resize(std::max(counts.size(), instructions_.size()));
  for (const Stretch& stretch : stretches_) {
    u64 reached = 0;
    for (size_t length = stretch.instructions.size(); length; --length) {
      if (stretch.first_end + length < ends.size()) reached += ends[stretch.first_end + length];
      counts[stretch.instructions[length - 1]->number].executed += reached;
    }
  }
}

void Code::assemble(Lowered lowered, Instruction& instruction) {
  note_writes(lowered);
  instruction.ops.reserve(lowered.ops.size() + 1);
  for (const LoweredOp& given : lowered.ops) {
    int lanes = given.is_uniform ? 1 : launch_.lanes;
    Op op{given.primitive->handler(lanes, launch_.vectors), lanes, {}, {}, &instruction};
    if (!op.run) throw std::logic_error(given.primitive->name + " has no uniform form");
    for (int n = 0; n < kOperands; ++n) {
      i64 operand = given.operands[n];
      op.at[n] = operand & kIsConstant ? constants_.place(Words(launch_.lanes, u32(operand))) : i32(operand);
    }
    std::copy_n(given.parameters, kParameters, op.parameter);
    instruction.ops.push_back(op);
  }
  instruction.ops.push_back(last_op());
  instruction.size = lowered.size;
  instruction.mask = latest_mask_ = mask_of(lowered, launch_).value_or(latest_mask_);
  instruction.fits_a_stretch = !instruction.roles.is_watched && fits_a_stretch(lowered);
  if (instruction.fits_a_stretch) instruction.lowered = std::move(lowered);
}

void Code::note_writes(const Lowered& lowered) {
  for (const LoweredOp& op : lowered.ops) {
    const std::string& name = op.primitive->name;
    u32 count = name == "write" ? 1 : name == "write_indexed" ? op.parameters[0] : 0;
    u32 start = op.operands[0], bytes = count * (op.is_uniform ? 1 : launch_.lanes) * sizeof(u32);
    if (count && written_.emplace(start, start + bytes).second) ++written_version_;
  }
}

}  // namespace gpuasm::emulator
