#include "bindings/classes.hpp"

#include <functional>

#include "bindings/objects.hpp"
#include "engine/listing.hpp"

namespace nb = nanobind;

namespace gpuasm {
namespace {

nb::object setting_value(const Setting& setting) {
  auto item = [&](size_t i) -> nb::object {
    const Setting::Item& each = setting.items[i];
    return each.is_word ? as_word(each.word) : nb::int_(each.number);
  };
  if (setting.is_flag) return nb::bool_(setting.number());
  return setting.is_list ? make_tuple_of(setting.items.size(), item) : item(0);
}

// Remembers its last instruction, since a caller often asks for several things about one.
class Reader {
 public:
  explicit Reader(const Engine& engine) : engine_(engine), decoder_(engine_) {}

  nb::object operands(nb::bytes code, int64_t address) {
    load_operand_classes();
    NoCollection paused;
    decode(code, address);
    const Record* record = decoder_.records.data();
    return make_tuple_of(count_listed(), [&](size_t position) {
      while (!record->is_listed()) ++record;
      const Record& listed = *record++;
      return make_operand(listed, role_of(listed, position));
    });
  }

  nb::dict slots(nb::bytes code, int64_t address) {
    load_operand_classes();
    NoCollection paused;
    decode(code, address);
    nb::dict slots;
    size_t position = 0;
    for (const Record& record : decoder_.records) {
      nb::object role = record.is_listed() ? role_of(record, position++) : as_word(record.role);
      slots[as_word(record.slot)] = make_operand(record, role);
    }
    return slots;
  }

  nb::object guard(nb::bytes code, int64_t address) {
    load_operand_classes();
    NoCollection paused;
    decode(code, address);
    const Record* guard = decoder_.printed_guard();
    return guard ? make_operand(*guard, as_word(guard->role)) : nb::none();
  }

  nb::object modifiers(nb::bytes code, int64_t address) {
    NoCollection paused;
    decode(code, address);
    return make_tuple_of(decoder_.modifiers.size(), [&](size_t i) { return as_word(decoder_.modifiers[i]); });
  }

  nb::object op_str(nb::bytes code, int64_t address) {
    if (!decode(code, address)) {
      std::string values;
      append_values({code.c_str(), code.size()}, values);
      return as_word(values);
    }
    std::string_view last = is_dotted() ? decoder_.modifiers.back() : decoder_.mnemonic;
    size_t end = decoder_.place(last) + last.size();
    return as_word(decoder_.text.substr(std::min(end + 1, decoder_.text.size())));
  }

  nb::object second_mnemonic(nb::bytes code, int64_t address) {
    decode(code, address);
    return as_word(decoder_.second_mnemonic);
  }

  nb::dict settings(nb::bytes code, int64_t address) {
    NoCollection paused;
    decode(code, address);
    nb::dict settings;
    for (const Setting& setting : decoder_.settings())
      settings[as_word(setting.name)] = setting_value(setting);
    return settings;
  }

  nb::object places(nb::bytes code, int64_t address) {
    NoCollection paused;
    if (!decode(code, address)) return nb::none();
    auto place = [&](std::string_view part, int before = 0) {
      return nb::make_tuple(decoder_.place(part) - before, decoder_.place(part) + part.size());
    };
    nb::list modifiers, operands;
    for (std::string_view modifier : decoder_.modifiers) modifiers.append(place(modifier, is_dotted()));
    for (const Record& record : decoder_.records) {
      if (record.is_listed()) operands.append(record.start);
    }
    return nb::make_tuple(decoder_.form->number, as_word(decoder_.text), place(decoder_.mnemonic), modifiers,
                          operands);
  }

 private:
  bool decode(const nb::bytes& code, int64_t address) {
    if (!code.is(code_) || address != address_) {
      decoder_.decode(static_cast<const uint8_t*>(code.data()), code.size(), address);
      code_ = code;
      address_ = address;
    }
    return decoder_.form;
  }

  size_t count_listed() const {
    return std::count_if(decoder_.records.begin(), decoder_.records.end(), std::mem_fn(&Record::is_listed));
  }

  // Whether the instruction has modifiers that are part of its name.
  bool is_dotted() const { return !decoder_.modifiers.empty() && !engine_.syntax().is_amd; }

  // A SASS operand's role is its position.
  nb::object role_of(const Record& record, size_t position) {
    if (!record.role.empty()) return as_word(record.role);
    while (positions_.size() <= position)
      positions_.push_back(as_word("op" + std::to_string(positions_.size())));
    return positions_[position];
  }

  Engine engine_;
  Decoder decoder_;
  nb::object code_;
  int64_t address_ = 0;
  std::vector<nb::object> positions_;
};

}  // namespace

void bind_reader(nb::module_& module) {
  nb::class_<Reader>(module, "Reader")
      .def(nb::init<const Engine&>())
      .def("operands", &Reader::operands)
      .def("slots", &Reader::slots)
      .def("guard", &Reader::guard)
      .def("modifiers", &Reader::modifiers)
      .def("op_str", &Reader::op_str)
      .def("second_mnemonic", &Reader::second_mnemonic)
      .def("settings", &Reader::settings)
      .def("places", &Reader::places);
}

}  // namespace gpuasm
