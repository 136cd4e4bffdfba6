// Prints and assembles the words near one instruction. The reference asks about millions of them.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <optional>
#include <unordered_map>

#include "bindings/classes.hpp"
#include "bindings/objects.hpp"
#include "bindings/python.hpp"
#include "engine/encoder.hpp"

namespace nb = nanobind;

namespace gpuasm {
namespace {

struct HashOfBits {
  size_t operator()(const Bits& bits) const { return bits.hash(); }
};

class Trials {
 public:
  Trials(const Engine& engine, nb::bytes code, nb::bytes padding, std::vector<std::string> unnamed)
      : engine_(engine),
        printer_(engine_),
        decoder_(engine_),
        encoder_(engine_),
        size_(code.size()),
        padding_(padding.c_str(), padding.size()),
        unnamed_(std::move(unnamed)),
        word_(Bits::load(static_cast<const uint8_t*>(code.data()), size_)),
        form_(printed(word_).form) {
    fitting_[outline_of(word_)] = true;
  }

  nb::list texts(nb::list words) {
    nb::list texts;
    for (nb::handle word : words) texts.append(as_word(printed(read(word)).text));
    return texts;
  }

  nb::list assemble(nb::list words) {
    nb::list answers;
    for (nb::handle word : words) answers.append(assembled(printed(read(word)).text).form != nullptr);
    return answers;
  }

  nb::list kindred(nb::list words, nb::callable fits) {
    nb::list found;
    for (nb::handle word : words) {
      if (is_kin(read(word), fits)) found.append(word);
    }
    return found;
  }

  nb::set round_trip(nb::list words, nb::int_ mask, nb::callable fits) {
    const Bits pinned = as_bits(mask);
    nb::set found;
    for (nb::handle each : words) {
      const Bits word = read(each);
      const std::string& text = printed(word).text;
      const Assembled& again = assembled(text);
      if (!again.form) continue;
      const bool is_kept = again.form == form_ ? again.word.matches(pinned | (word ^ word_), word)
                                               : again.text == text && is_kin(word, fits);
      if (is_kept) found.add(each);
    }
    return found;
  }

  nb::object operand_texts(nb::list words, size_t position, nb::str longer) {
    const size_t count = listed(records_of(word_)).size();
    return make_tuple_of(words.size(), [&](size_t i) -> nb::object {
      const auto& operands = listed(records_of(read(words[i])));
      if (operands.size() != count || position >= count) return as_word("");
      return size_t(decoder_.size) > size_ ? longer : as_word(operands[position]);
    });
  }

 private:
  // The form is null, and the text empty, for a word that is no instruction.
  struct Printed {
    const Form* form = nullptr;
    std::string text;
    std::optional<bool> is_kin;
  };

  // What the assembler makes of a text, and how that word prints.
  struct Assembled : Printed {
    Bits word;
  };

  // Far quicker than `as_bits`, which calls a method.
  Bits read(nb::handle word) const {
    Bits bits;
    nb::object rest = nb::borrow(nb::cast<nb::int_>(word));
    for (size_t limb = 0; 8 * limb < size_; ++limb) {
      if (limb) rest = rest >> nb::int_(64);
      bits.limb[limb] = PyLong_AsUnsignedLongLongMask(rest.ptr());
    }
    return bits;
  }

  bool is_kin(const Bits& word, nb::callable fits) {
    Printed& known = printed(word);
    if (known.is_kin) return *known.is_kin;
    auto is_shown = [&](const std::string& mark) { return known.text.find(mark) != known.text.npos; };
    if (known.form != form_ || std::any_of(unnamed_.begin(), unnamed_.end(), is_shown)) return false;
    auto [entry, is_new] = fitting_.try_emplace(outline_of(word));
    if (is_new) entry->second = nb::cast<bool>(fits(as_int(word)));
    known.is_kin = entry->second;
    return entry->second;
  }

  // A key for what kinds of operand a word has, whatever their numbers, signs and suffixes.
  std::string outline_of(const Bits& word) {
    std::string outline;
    for (const Record& record : records_of(word)) {
      if (!record.is_listed()) continue;
      outline += {'\n', char(record.kind), char(record.brackets)};
      outline.append(record.role).append(record.kind == Record::kKeyword ? record.text : record.space);
      for (const Part& part : record.parts) {
        outline += {' ', char(part.bracket), char(part.is_real), char(part.type.kind)};
        outline.append(part.file).append(part.number < 0 ? part.name : "");
      }
    }
    return outline;
  }

  // Lasts until the next call.
  const uint8_t* padded(const Bits& word) {
    code_.assign(reinterpret_cast<const char*>(word.bytes()), size_).append(padding_);
    return reinterpret_cast<const uint8_t*>(code_.data());
  }

  Printed print(const uint8_t* code, size_t size) {
    const Form* form = printer_.decode<Printer::kText>(code, size, 0);
    return {form, std::string(form ? printer_.line.trimmed() : ""), {}};
  }

  Printed& printed(const Bits& word) {
    auto [entry, is_new] = printed_.try_emplace(word);
    if (is_new) entry->second = print(padded(word), size_ + padding_.size());
    return entry->second;
  }

  // `text` is one of `printed_`, which keeps it alive.
  const Assembled& assembled(std::string_view text) {
    auto [entry, is_new] = assembled_.try_emplace(text);
    if (!is_new || text.empty() || !encoder_.encode(text, 0, numbers_, encoded_)) return entry->second;
    if (!encoded_.warning.empty()) return entry->second;
    const bool is_short = size_t(encoded_.size) == size_;
    const Printed again = is_short ? printed(encoded_.word) : print(encoded_.word.bytes(), encoded_.size);
    return entry->second = {again, encoded_.word};
  }

  const std::vector<Record>& records_of(const Bits& word) {
    decoder_.decode(padded(word), size_ + padding_.size(), 0);
    return decoder_.records;
  }

  const std::vector<std::string_view>& listed(const std::vector<Record>& records) {
    operands_.clear();
    for (const Record& record : records) {
      if (record.is_listed()) operands_.push_back(record.text);
    }
    return operands_;
  }

  Engine engine_;
  Printer printer_;
  Decoder decoder_;
  Encoder encoder_;
  NumberEvaluator numbers_;
  Encoded encoded_;
  std::string code_;
  std::vector<std::string_view> operands_;
  std::unordered_map<Bits, Printed, HashOfBits> printed_;
  std::unordered_map<std::string_view, Assembled> assembled_;
  std::unordered_map<std::string, bool> fitting_;  // by outline

  const size_t size_;
  const std::string padding_;
  const std::vector<std::string> unnamed_;
  const Bits word_;
  const Form* const form_;
};

}  // namespace

void bind_trials(nb::module_& module) {
  nb::class_<Trials>(module, "Trials")
      .def(nb::init<const Engine&, nb::bytes, nb::bytes, std::vector<std::string>>())
      .def("texts", &Trials::texts)
      .def("assemble", &Trials::assemble)
      .def("round_trip", &Trials::round_trip)
      .def("kindred", &Trials::kindred)
      .def("operand_texts", &Trials::operand_texts);
}

}  // namespace gpuasm
