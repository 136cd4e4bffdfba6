// Studies each distinct instruction once.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory_resource>
#include <string>

#include "engine/printer.hpp"
#include "program/words.hpp"

namespace gpuasm::flow {

// What Python says about an instruction set: `Vocabulary` in patterns.py. Threads share it.
struct Vocabulary {
  explicit Vocabulary(Engine engine);
  ~Vocabulary();
  Vocabulary(const Vocabulary&) = delete;

  // Asks `describe` about a form that is new.
  const Operation& operation(const Form& form);
  // Call it once the sides are known.
  void index_sides();
  // The sides whose selections take one of these operands, or need none.
  SideSet takers(Array<Usage> uses) const;

  uint32_t zones_of(int first, int end) const { return (2u << zones[end - 1]) - (1u << zones[first]); }
  Usage usage(const Registers& range, uint8_t access, uint32_t role) const {
    return {range, access, role, zones_of(range.first, range.end)};
  }

  const Engine engine;
  std::function<Operation(int)> describe;
  std::vector<std::pair<std::string, Registers>> files;
  std::map<std::string, std::vector<Registers>, std::less<>> names, implicit_names;
  std::map<std::string, uint32_t, std::less<>> roles;
  uint32_t other_role = 0, implicit_role = 0, data_roles = 0;
  uint32_t live_zones = 0;     // those that liveness follows
  std::vector<uint8_t> zones;  // by register
  Registers banked;            // the file that banks extend
  int bank_size = 0;
  std::vector<Side> sides;
  int keeps = kNone, fills = kNone, idles = kNone, sets_bank = kNone, writes_any = kNone;  // sides
  BitField idle_states, bank;

 private:
  std::vector<std::atomic<const Operation*>> operations_;
  // The sides that take an operand, by its access, by the bit of its role and by that of its zone.
  SideSet by_access_[8], by_role_[32], by_zone_[32], without_operands_;
};

// For one thread at a time.
class Lexicon {
 public:
  explicit Lexicon(Vocabulary& vocabulary);

  // `code` is all of one item. `bank` is the value that the last `sets_bank` instruction gave.
  const Word& word(std::string_view code, uint8_t bank = 0);
  // The same for all the items of a routine, in bank 0.
  std::vector<const Word*> words(std::string_view code, const std::vector<uint32_t>& offsets);
  size_t size() const { return size_; }

 private:
  struct Slot {
    const Word* word;
    uint32_t hash;
  };

  const Word& word(const Bits& bits, uint32_t hash, uint8_t size, uint8_t bank);
  void reserve(size_t count);
  void study(Word& word);
  void add_operand(const Word& word, size_t span);
  void add_register(const Word& word, const Span& span, uint8_t access, uint32_t role);
  bool is(const Word& word, int side) const;
  uint32_t role_of(const Operand& operand);

  Vocabulary& vocabulary_;
  Printer printer_;
  std::pmr::monotonic_buffer_resource arena_;
  std::vector<Slot> slots_;
  size_t size_ = 0;
  std::vector<Usage> uses_;
  // The roles of the Operand nodes that were met last, by a hash of their address.
  std::pair<const Operand*, uint32_t> recent_roles_[1024] = {};
};

}  // namespace gpuasm::flow
