// Follows one warp from the producer of each suspected hazard to its consumer. The checker judges that path.
#pragma once

#include "emulator/code.hpp"

namespace gpuasm::emulator {

class Watch {
 public:
  void reset();
  bool has_begun() const { return time_; }
  // Notes that `lanes` ran an instruction, and throws a fault if it came too early.
  void pass(const Instruction& instruction, u64 lanes, Code& code);

 private:
  static constexpr size_t kLeastRoom = 4096;

  struct Step {
    u64 time, address;
  };
  // A suspect whose producer has run.
  struct Open {
    u64 time = 0, lanes = 0;
  };

  std::vector<u64> path_since(u64 time) const;
  void shorten();

  std::vector<Step> history_;
  std::unordered_map<u32, Open> open_;
  u64 time_ = 0;
  size_t room_ = kLeastRoom;
};

}  // namespace gpuasm::emulator
