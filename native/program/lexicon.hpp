// Numbers the distinct instructions of code, so that an analysis studies each only once.
#pragma once

#include <array>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/printer.hpp"

namespace gpuasm {

// A set of registers, with a bit for each.
struct RegisterSet {
  static constexpr int kBits = 1024;
  std::array<uint64_t, kBits / 64> limbs{};

  void add(int bit) { limbs[bit >> 6] |= 1ull << (bit & 63); }
  void add(const RegisterSet& other) {
    for (size_t i = 0; i < limbs.size(); ++i) limbs[i] |= other.limbs[i];
  }
  bool any() const { return limbs != decltype(limbs){}; }
};

class Lexicon {
 public:
  // By the name of a register file: the bit of its first register, and how many it has.
  using Files = std::map<std::string, std::pair<int, int>, std::less<>>;
  // By a word in an operand's text: the bits that it stands for.
  using Names = std::map<std::string, std::vector<int>, std::less<>>;

  struct Entry {
    Bits word;
    int size;
    const Form* form;  // null for data
  };

  // The registers of an Operand node.
  struct Use {
    std::string_view role, access;
    RegisterSet registers;
  };

  struct Split {
    std::vector<uint32_t> offsets, numbers;
    std::vector<int32_t> forms;
    std::vector<std::pair<uint32_t, int64_t>> targets;  // a branch's index, and the address that it names
  };

  // Throws std::invalid_argument for a bit that a RegisterSet lacks.
  Lexicon(Engine engine, Files files, Names names);
  Lexicon(const Lexicon&) = delete;

  Split split(std::string_view code, int64_t address);
  const std::vector<Entry>& entries() const { return entries_; }
  // Walks an entry. The two results are valid until the next walk or split.
  void study(const Entry& entry);
  const std::vector<Use>& uses() const { return uses_; }
  std::string_view text() const { return printer_.line.trimmed(); }

 private:
  struct Hash {
    size_t operator()(const Bits& word) const { return word.hash(); }
  };

  void add_range(std::string_view file, int64_t first, int64_t end, RegisterSet& set) const;
  void add_names(std::string_view text, RegisterSet& set) const;
  void add_operand(size_t index);

  const Engine engine_;
  const Files files_;
  const Names names_;
  Printer printer_;
  std::vector<Entry> entries_;
  std::unordered_map<Bits, uint32_t, Hash> numbers_;
  std::vector<Use> uses_;
};

}  // namespace gpuasm
