#include "amd/operands.hpp"

namespace gpuasm::amd {
namespace {

bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

// The first and the last of the words of a mnemonic that are types, such as f32, i16, bf16 or fp8.
struct Types {
  std::string_view first, last;
};

Types types_in(std::string_view mnemonic) {
  Types types;
  for (size_t start = 0, end; start < mnemonic.size(); start = end + 1) {
    end = std::min(mnemonic.find('_', start), mnemonic.size());
    std::string_view word = mnemonic.substr(start, end - start);
    std::string_view letters = word.substr(0, word.find_first_of("0123456789"));
    bool is_type = letters == "f" || letters == "i" || letters == "u" || letters == "b" || letters == "bf" ||
                   letters == "fp" || letters == "ubyte";
    if (!is_type || letters == word) continue;
    types.last = word;
    if (types.first.empty()) types.first = word;
  }
  return types;
}

// The type of a source. Most have the mnemonic's last one.
std::string_view source_type(std::string_view mnemonic, std::string_view slot, bool is_last) {
  auto has = [&](std::string_view part) { return contains(mnemonic, part); };
  Types types = types_in(mnemonic);
  if (has_prefix(slot, "src0") || has_prefix(slot, "ssrc0")) {
    if (has("shlrev") || has("shrrev")) return "u32";
  } else if (has("scalef32") && is_last) {
    return "f32";
  } else if (has("ldexp")) {
    return "i32";
  } else if (has("class") || has("_u8_f32") || (has("_sr_") && (is_last || !has("_sr_pk_")))) {
    return "u32";
  } else if (slot == "src2" && (has("dot") || has("mfma") || has("mma") || has("mad_"))) {
    return types.first;  // the addend has the type of the result
  }
  return has("_mix") ? "f32" : types.last;
}

void settle(Part& part, std::string_view type, bool is_short) {
  if (part.type.kind == NumberType::kFloat) return;
  if (type == "f32" && part.type.width == 32) part.type = {NumberType::kFloat, 32, 8};
  if (!has_prefix(type, "i")) return;
  part.type.kind = NumberType::kSigned;
  if (is_short) part.type.width = 16;
}

}  // namespace

std::string_view slot_of(std::string_view mnemonic, std::string_view role) {
  return role == "vdst" && has_prefix(mnemonic, "v_cmp") ? "sdst" : role;
}

std::string_view file_of_named(std::string_view name, std::string_view operand_type) {
  return operand_type == "sgpr" || operand_type == "source" || name == "null" ? "special" : "";
}

int count_of_named(std::string_view name) {
  constexpr std::string_view kPairs[] = {"vcc", "exec", "flat_scratch", "xnack_mask", "tba", "tma"};
  return std::find(std::begin(kPairs), std::end(kPairs), name) == std::end(kPairs) ? 1 : 2;
}

std::string_view implicit_name(std::string_view role, int count) {
  if (count == 1 && role == "exec") return "exec_lo";
  return count == 1 && role == "vcc" ? "vcc_lo" : role;
}

void type_numbers(const Decoder& decoder, std::vector<Part>& parts) {
  const std::vector<Record>& records = decoder.records;
  for (size_t i = 0; i < records.size(); ++i) {
    const Record& record = records[i];
    bool is_short = record.slot == "simm16";
    if (record.kind != Record::kImmediate || !(is_short || contains(record.slot, "src"))) continue;
    bool is_last = i + 1 == records.size() || records[i + 1].presence == Record::kImplicit;
    std::string_view mnemonic = has_suffix(record.slot, "y") ? decoder.second_mnemonic : decoder.form->name;
    settle(parts[record.parts.data - parts.data()], source_type(mnemonic, record.slot, is_last), is_short);
  }
}

}  // namespace gpuasm::amd
