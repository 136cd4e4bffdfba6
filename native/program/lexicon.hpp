// Turns instructions into the words that the analyses see.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory_resource>
#include <optional>
#include <string>

#include "engine/shapes.hpp"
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

  // Ends the life of all its words, and makes room for about this many new ones.
  void start(size_t count);
  // The item is the first `size` bytes of `code`. `bank` is what the last `sets_bank` instruction gave.
  const Word& word(std::string_view code, size_t size, uint8_t bank);
  const Word& word(std::string_view code) { return word(code, code.size(), 0); }
  size_t capacity() const { return capacity_; }

 private:
  // An operand of a shape. With a register, `use` spans all of that one's file.
  struct Place {
    Usage use;
    const Register* reg;
  };
  struct Layout {
    bool is_known = false;
    std::vector<Place> places;
  };

  void study(Word& word);
  const Layout& layout(const shapes::Shape& shape, const Operation& operation);
  void add_operand(const std::vector<Span>& spans, size_t index, const Operation& operation, Layout& layout);
  bool is(const Word& word, int side) const;

  Vocabulary& vocabulary_;
  shapes::Shapes shapes_;
  std::vector<Layout> layouts_;  // by one more than the number of a shape
  // Its memory serves one routine after another, and so stays in the processor's cache.
  size_t capacity_ = 0;
  std::unique_ptr<std::byte[]> memory_;
  std::optional<std::pmr::monotonic_buffer_resource> arena_;
};

}  // namespace gpuasm::flow
