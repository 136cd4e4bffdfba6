#include "engine/json.hpp"

#include <atomic>
#include <cmath>

#include "engine/listing.hpp"
#include "engine/memo.hpp"

namespace gpuasm {
namespace {

// Past this many bytes of remembered instructions, all are forgotten.
constexpr size_t kMaxBodies = 24 << 20;

// A purpose that no memo has had, so that it starts empty.
int fresh_purpose() {
  static std::atomic<int> last;
  return ++last;
}

// Appends JSON values. Each method takes the text that stands before its value.
class Out {
 public:
  explicit Out(std::string& text) : text_(text) {}

  Out& raw(std::string_view text) { return text_.append(text), *this; }

  // A table's text is printable ASCII.
  Out& string(std::string_view lead, std::string_view value) {
    text_.append(lead).push_back('"');
    for (char c : value) {
      if (c == '"' || c == '\\') text_.push_back('\\');
      text_.push_back(c);
    }
    text_.push_back('"');
    return *this;
  }

  template <class Words>
  Out& strings(std::string_view lead, const Words& words) {
    raw(lead).raw("[");
    for (size_t i = 0; i < words.size(); ++i) string(i ? "," : "", words[i]);
    return raw("]");
  }

  template <class Integer>
  Out& integer(std::string_view lead, Integer value) {
    char digits[24];
    return raw(lead).raw({digits, size_t(std::to_chars(digits, std::end(digits), value).ptr - digits)});
  }

  Out& real(std::string_view lead, double value) {
    if (!std::isfinite(value)) return raw(lead).raw("null");
    char digits[32];
    std::string_view text(digits, std::to_chars(digits, std::end(digits), value).ptr - digits);
    return raw(lead).raw(text).raw(text.find_first_of(".e") == text.npos ? ".0" : "");
  }

  Out& hex(std::string_view lead, std::string_view bytes) {
    raw(lead).raw("\"");
    for (uint8_t byte : bytes) {
      text_.push_back("0123456789abcdef"[byte >> 4]);
      text_.push_back("0123456789abcdef"[byte & 15]);
    }
    return raw("\"");
  }

 private:
  std::string& text_;
};

// Writes one operand, with the members that its class has in Python.
class OperandWriter {
 public:
  OperandWriter(Out& out, const Record& record, size_t position)
      : out_(out), record_(record), position_(position) {}

  void write() {
    constexpr std::string_view kKinds[] = {"keyword",  "register", "registers", "immediate",
                                           "constant", "memory",   "target"};
    open(kKinds[record_.kind], record_.text, record_.modifiers);
    if (record_.kind == Record::kRegister) put_register(record_.part());
    if (record_.kind == Record::kImmediate) put_immediate(record_.part());
    if (record_.kind == Record::kTarget) out_.integer(R"(,"address":)", record_.part().integer);
    if (record_.kind == Record::kRegisterList) put_list(record_.bracket(record_.brackets));
    if (record_.kind == Record::kConstant) put_constant();
    if (record_.kind == Record::kMemory) put_memory();
    out_.raw("}");
  }

 private:
  template <class Words>
  void open(std::string_view kind, std::string_view text, const Words& modifiers) {
    out_.string(R"({"kind":)", kind).string(R"(,"text":)", text);
    if (record_.role.empty()) {
      out_.integer(R"(,"role":"op)", position_).raw("\"");
    } else {
      out_.string(R"(,"role":)", record_.role);
    }
    out_.string(R"(,"slot":)", record_.slot).strings(R"(,"modifiers":)", modifiers);
  }

  void put_register(const Part& part) {
    out_.string(R"(,"name":)", part.name).string(R"(,"file":)", part.file);
    part.number < 0 ? out_.raw(R"(,"number":null)") : out_.integer(R"(,"number":)", part.number);
    out_.integer(R"(,"count":)", part.count).string(R"(,"access":)", part.access);
  }

  void put_immediate(const Part& part) {
    constexpr std::string_view kValue = R"(,"value":)";
    if (part.is_real) {
      out_.real(kValue, part.real);
    } else {
      part.is_unsigned ? out_.integer(kValue, uint64_t(part.integer)) : out_.integer(kValue, part.integer);
    }
    out_.integer(R"(,"bits":)", part.bits).raw(R"(,"typed":)");
    if (part.type.kind == NumberType::kUnsigned) {
      out_.integer("", part.type.as_unsigned(part.bits));
    } else if (part.type.kind == NumberType::kSigned) {
      out_.integer("", part.type.as_signed(part.bits));
    } else if (part.type.is_pair) {
      out_.real("[", part.type.as_float(part.bits)).real(",", part.type.as_high_float(part.bits)).raw("]");
    } else {
      out_.real("", part.type.as_float(part.bits));
    }
  }

  void put_inner(std::string_view lead, const Part* part) {
    out_.raw(lead);
    if (!part) return void(out_.raw("null"));
    open("register", part->text, Array<std::string_view>{&part->suffix, !part->suffix.empty()});
    put_register(*part);
    out_.raw("}");
  }

  void put_list(const Bracket& bracket) {
    out_.raw(R"(,"registers":[)");
    for (size_t i = 0; i < bracket.registers.size(); ++i) put_inner(i ? "," : "", bracket.registers[i]);
    out_.raw("]");
  }

  void put_constant() {
    constexpr std::string_view kBank = R"(,"bank":)";
    Bracket last = record_.bracket(record_.brackets);
    if (record_.selector()) {
      put_inner(kBank, record_.selector());
    } else {
      out_.integer(kBank, record_.bracket(1).sum);
    }
    put_inner(R"(,"index":)", last.first());
    out_.integer(R"(,"offset":)", last.sum);
  }

  void put_memory() {
    Bracket last = record_.bracket(record_.brackets);
    out_.string(R"(,"space":)", record_.brackets > 1 ? "" : record_.space);
    put_inner(R"(,"descriptor":)", record_.selector());
    put_list(last);
    out_.integer(R"(,"offset":)", last.sum);
  }

  Out& out_;
  const Record& record_;
  size_t position_;
};

}  // namespace

JsonWriter::JsonWriter(const Engine& engine, Bits scheduling, ShapeOf shape_of, ControlOf control_of)
    : engine_(engine),
      decoder_(engine_),
      scheduling_(scheduling),
      shape_of_(std::move(shape_of)),
      control_of_(std::move(control_of)),
      memo_purpose_(fresh_purpose()) {}

size_t JsonWriter::write(std::string_view code, int64_t address, size_t offset, std::string_view head,
                         size_t room, std::string& out) {
  if (bodies_.size() > kMaxBodies) {
    bodies_.clear();
    memo_purpose_ = fresh_purpose();
  }
  Memo<Body> memo(engine_, code.size() - offset, memo_purpose_);
  for (size_t first = offset; offset < code.size() && out.size() < room;) {
    std::string_view rest = code.substr(offset);
    auto* bytes = reinterpret_cast<const uint8_t*>(rest.data());
    const Body* known = memo.find(bytes, rest.size());
    Body body = known ? *known : make_body(rest, address + offset);
    Out(out).raw(offset == first ? "" : ",\n").raw(head).integer(R"(,"address":)", address + offset);
    out.append(bodies_, body.start, body.length);
    offset += body.size;
    if (known) continue;
    bool is_reusable = decoder_.form && !decoder_.has_target();
    if (!is_reusable || !memo.keep(bytes, rest.size(), decoder_.reach(), body)) bodies_.resize(body.start);
  }
  return offset;
}

JsonWriter::Body JsonWriter::make_body(std::string_view code, int64_t address) {
  bool is_valid = decoder_.decode(reinterpret_cast<const uint8_t*>(code.data()), code.size(), address);
  std::string_view item = code.substr(0, is_valid ? decoder_.size : engine_.syntax().unit);
  size_t start = bodies_.size();
  Out(bodies_).integer(R"(,"size":)", item.size()).hex(R"(,"bytes":)", item);
  is_valid ? put_instruction(item) : put_data(item);
  return {uint32_t(start), uint32_t(bodies_.size() - start), uint32_t(item.size())};
}

void JsonWriter::put_data(std::string_view item) {
  std::string text;
  append_data(item, text);
  Out(bodies_)
      .string(R"(,"valid":false,"text":)", text)
      .string(R"(,"mnemonic":)", data_directive(item))
      .raw(R"(,"guard":null,"modifiers":[],"operands":[],"regs_read":[],"regs_write":[])")
      .raw(R"(,"control":null,"form":null})");
}

void JsonWriter::put_instruction(std::string_view item) {
  const Shape& known = shape(item);
  auto [control, is_new] = controls_.try_emplace((decoder_.word & scheduling_).limb[1]);
  if (is_new) control->second = control_of_(item);

  Out out(bodies_);
  out.string(R"(,"valid":true,"text":)", decoder_.text).string(R"(,"mnemonic":)", decoder_.form->name);
  out.raw(R"(,"guard":)");
  if (const Record* guard = decoder_.printed_guard()) {
    OperandWriter(out, *guard, 0).write();
  } else {
    out.raw("null");
  }
  out.strings(R"(,"modifiers":)", decoder_.modifiers).raw(R"(,"operands":[)");
  size_t position = 0;
  for (const Record& record : decoder_.records) {
    if (!record.is_listed()) continue;
    out.raw(position ? "," : "");
    OperandWriter(out, record, position++).write();
  }
  out.raw(R"(],"regs_read":)");
  put_registers('r', known.read);
  out.raw(R"(,"regs_write":)");
  put_registers('w', known.written);
  out.raw(R"(,"control":)").raw(control->second).raw(R"(,"form":)").raw(known.form).raw("}");
}

// In order of file and number. SASS has them in its effects, and AMD in its operands.
void JsonWriter::put_registers(char access, const std::vector<std::string>& named) {
  registers_.clear();
  auto add = [&](std::string_view own_access, std::string_view file, int first, int count) {
    if (first < 0 || own_access.find(access) == own_access.npos) return;
    for (int i = 0; i < count; ++i) registers_.emplace_back(file, first + i);
  };
  for (const Effect& effect : decoder_.effects) add(effect.access, effect.file, effect.first, effect.count);
  for (const Record& record : decoder_.records) {
    if (!engine_.syntax().is_amd) break;
    for (const Part& part : record.parts) add(part.access, part.file, part.number, part.count);
  }
  for (const std::string& name : named) registers_.emplace_back(name, -1);
  std::sort(registers_.begin(), registers_.end());
  registers_.erase(std::unique(registers_.begin(), registers_.end()), registers_.end());

  Out out(bodies_);
  out.raw("[");
  for (auto& [file, number] : registers_) {
    out.raw(&file == &registers_[0].first ? "\"" : ",\"").raw(file);
    if (number >= 0) out.integer("", number);
    out.raw("\"");
  }
  out.raw("]");
}

// Its key is the form, and all of the operands and flags that is no number.
const JsonWriter::Shape& JsonWriter::shape(std::string_view item) {
  shape_key_.assign(reinterpret_cast<const char*>(&decoder_.form->number), sizeof decoder_.form->number);
  for (const Record& record : decoder_.records) {
    if (!record.is_listed()) continue;
    shape_key_.append(1, record.kind).append(record.space).append(1, record.brackets);
    if (record.kind == Record::kKeyword) shape_key_ += record.text;
    for (const Part& part : record.parts) {
      shape_key_ += part.is_real ? 'F' : ',';
      if (part.is_register) shape_key_.append(part.number < 0 ? part.name : part.file).append(part.access);
    }
  }
  for (std::string_view modifier : decoder_.modifiers) {
    if (engine_.syntax().is_amd && !is_digit(modifier.back())) shape_key_ += modifier;
  }
  auto found = shapes_.find(shape_key_);
  return found != shapes_.end() ? found->second : shapes_[shape_key_] = shape_of_(item);
}

}  // namespace gpuasm
