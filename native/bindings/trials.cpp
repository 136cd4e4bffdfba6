// Prints and assembles the words near one instruction. The reference asks about millions of them.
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
  Trials(const Engine& engine, nb::bytes code, nb::bytes padding)
      : engine_(engine),
        printer_(engine_),
        decoder_(engine_),
        encoder_(engine_),
        size_(code.size()),
        padding_(padding.c_str(), padding.size()),
        word_(Bits::load(static_cast<const uint8_t*>(code.data()), size_)),
        form_(printed(word_).form) {}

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

  nb::tuple round_trip(nb::list words, nb::int_ mask) {
    const Bits pinned = as_bits(mask);
    nb::list kept, respelled;
    for (nb::handle each : words) {
      const Bits word = read(each);
      const std::string& text = printed(word).text;
      const Assembled& again = assembled(text);
      if (again.form == form_ && again.word.matches(pinned | (word ^ word_), word)) kept.append(each);
      if (again.form && again.form != form_ && again.text == text) respelled.append(each);
    }
    return nb::make_tuple(kept, respelled);
  }

  nb::list outlines(nb::list words) {
    nb::list outlines;
    for (nb::handle each : words) {
      const Bits word = read(each);
      if (printed(word).form != form_) {
        outlines.append(nb::none());
        continue;
      }
      std::string outline;
      for (const Record& record : records_of(word)) {
        if (record.is_listed()) outline.append(record.text).push_back('\n');
      }
      outlines.append(as_word(outline));
    }
    return outlines;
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
  };

  // What the assembler makes of a text, and how that word prints.
  struct Assembled : Printed {
    Bits word;
  };

  Bits read(nb::handle word) const {
    if (size_ <= sizeof(uint64_t)) return {{nb::cast<uint64_t>(word), 0, 0}};
    return as_bits(nb::cast<nb::int_>(word));
  }

  // Lasts until the next call.
  const uint8_t* padded(const Bits& word) {
    code_.assign(reinterpret_cast<const char*>(word.bytes()), size_).append(padding_);
    return reinterpret_cast<const uint8_t*>(code_.data());
  }

  Printed print(const uint8_t* code, size_t size) {
    const Form* form = printer_.decode<Printer::kText>(code, size, 0);
    return {form, std::string(form ? printer_.line.trimmed() : "")};
  }

  const Printed& printed(const Bits& word) {
    auto [entry, is_new] = printed_.try_emplace(word);
    if (is_new) entry->second = print(padded(word), size_ + padding_.size());
    return entry->second;
  }

  // `text` is one of `printed_`, which keeps it alive.
  const Assembled& assembled(std::string_view text) {
    auto [entry, is_new] = assembled_.try_emplace(text);
    if (!is_new || text.empty() || !encoder_.encode(text, 0, numbers_, encoded_)) return entry->second;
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

  const size_t size_;
  const std::string padding_;
  const Bits word_;
  const Form* const form_;
};

}  // namespace

void bind_trials(nb::module_& module) {
  nb::class_<Trials>(module, "Trials")
      .def(nb::init<const Engine&, nb::bytes, nb::bytes>())
      .def("texts", &Trials::texts)
      .def("assemble", &Trials::assemble)
      .def("round_trip", &Trials::round_trip)
      .def("outlines", &Trials::outlines)
      .def("operand_texts", &Trials::operand_texts);
}

}  // namespace gpuasm
