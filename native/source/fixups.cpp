// Settles the fields that waited for symbols.
#include "source/fixups.hpp"

namespace gpuasm::source {
namespace {

struct Specifier {
  std::string_view name;
  bool is_relative;
  enum { kWhole, kLow, kHigh } half;
};

constexpr Specifier kSpecifiers[] = {
    {"rel32@lo", true, Specifier::kLow},  {"rel32@hi", true, Specifier::kHigh},
    {"abs32@lo", false, Specifier::kLow}, {"abs32@hi", false, Specifier::kHigh},
    {"rel32", true, Specifier::kWhole},   {"rel64", true, Specifier::kWhole},
    {"abs64", false, Specifier::kWhole},
};

}  // namespace

void Fixups::append_integer(Term term, size_t size, Place place) {
  if (term.is_number()) return output_.append_integer(term.number, size, place);
  Section& section = output_.current(place);
  if (!section.has_bytes) return output_.append_integer(symbols_.number(term, place), size, place);
  input_.charge_statements(kSlowStatementCost, place);
  symbols_.list_used(term, place);
  output_.append_integer(0, size, place);
  data_.push_back({term.node, output_.current_index, uint32_t(section.size() - size), uint32_t(size), place});
}

void Fixups::resolve_data() {
  for (const Datum& datum : data_) {
    if (problems_.stopped()) break;
    try {
      Unresolved field{datum.section, datum.offset, 0, int(8 * datum.size), Unresolved::kData, datum.place};
      if (auto number = settle({datum.node}, field)) {
        std::string bytes = integer_bytes(*number, datum.size, datum.place);
        bytes.copy(&output_.sections[datum.section].bytes[datum.offset], bytes.size());
      }
    } catch (const SourceError& error) {
      problems_.error(error.place, error.message);
    }
  }
  data_.clear();
}

std::optional<int64_t> Fixups::specified(const Relocatable& value, const Unresolved& field) const {
  Relocatable plain = value;
  plain.specifier = kNone;
  plain = symbols_.placed(plain);
  std::optional<int64_t> base = output_.sections[field.section].address;
  for (const Specifier& specifier : kSpecifiers) {
    if (specifier.name != symbols_.specifier_name(value.specifier)) continue;
    if (!plain.is_number() || (specifier.is_relative && !base)) break;
    uint64_t number = plain.addend;
    if (specifier.is_relative) number -= wrapping_add(*base, field.offset + field.start / 8);
    if (specifier.half == Specifier::kWhole) return number;
    return specifier.half == Specifier::kLow ? number & low_mask(32) : number >> 32;
  }
  return std::nullopt;
}

std::optional<int64_t> Fixups::settle(Term term, Unresolved field) {
  Relocatable value = symbols_.evaluate(term, field.place);
  symbols_.require_relocatable(value, field.place);
  field.value = value;
  auto settled = [&](int64_t number) {
    if (field.kind == Unresolved::kTarget) return number;
    if (value.is_number()) {
      field.value.plus = value.spent_plus;
      field.value.minus = value.spent_minus;
    }
    if (field.value.plus == kNone) std::swap(field.value.plus, field.value.minus);
    if (field.value.plus != kNone) addressed.push_back(field);
    return number;
  };
  if (value.specifier != kNone) {
    if (auto number = specified(value, field)) return settled(*number);
  } else if (field.kind == Unresolved::kTarget && !output_.sections[field.section].address) {
    // Only the distance counts, and within a section that is known.
    if (value.is_number()) return value.addend;
    if (value.plus != kNone && value.minus == kNone) {
      const Symbol& label = symbols_[value.plus];
      if (label.section == field.section && !label.is_preemptible)
        return wrapping_add(value.addend, label.offset);
    }
  } else if (Relocatable placed = symbols_.placed(value); placed.is_number()) {
    if (field.kind == Unresolved::kTarget && output_.sections[field.section].is_apart &&
        value.plus != kNone && value.minus == kNone && symbols_[value.plus].section != field.section) {
      throw SourceError{field.place,
                        std::string(symbols_[value.plus].name) +
                            " is in another section, which no relative branch or call can reach"};
    }
    return settled(placed.addend);
  }
  if (unresolved.size() == kMaxRelocations) {
    problems_.refuse(field.place,
                     "the source passes the limit of " + std::to_string(kMaxRelocations) + " relocations");
  }
  field.is_sum = symbols_.is_sum(term);
  unresolved.push_back(field);
  return std::nullopt;
}

}  // namespace gpuasm::source
