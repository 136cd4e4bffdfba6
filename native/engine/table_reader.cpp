#include "engine/table_reader.hpp"

#include "engine/constants.hpp"

namespace gpuasm {
namespace {

constexpr int kFormatVersion = 1;
constexpr int kMaxHeight = 200;
constexpr int kMaxRegisters = 1 << 16;
constexpr size_t kMaxSetChildren = 64;
constexpr size_t kUsualRecordSize = 160;
constexpr int64_t kMaxScale = 1ll << 48;

Starts any_start() { return {~Characters::of({"", 1}), false}; }
Starts no_text() { return {{}, true}; }

// An expression starts with anything but the punctuation that separates operands.
void take_expressions(Node* node) {
  node->starts = {any_start() & ~Characters::of(",:[]|)"), false};
  node->alphabet = Alphabet::any();
}

Bits required_bits(const Node* node) {
  Bits mask;
  if (node->kind == Kind::kRequire) return node->as<Require>().field.mask;
  if (node->kind == Kind::kSeq) {
    for (const Node* child : node->as<Seq>().children) {
      if (child->kind == Kind::kRequire) mask |= child->as<Require>().field.mask;
    }
  }
  return mask;
}

}  // namespace

template <class T>
T* TableReader::make(Kind kind) {
  T* made = new (table_.arena_.allocate(sizeof(T), alignof(T))) T();
  made->kind = kind;
  made->starts = no_text();
  return made;
}

template <class T>
T* TableReader::make_with_field(Kind kind) {
  T* made = make<T>(kind);
  made->field = field();
  return made;
}

template <class T>
Array<T> TableReader::keep(const T* items, size_t count) {
  if (!count) return {};
  T* kept = static_cast<T*>(table_.arena_.allocate(count * sizeof(T), alignof(T)));
  std::uninitialized_copy_n(items, count, kept);
  return {kept, uint32_t(count)};
}

template <class T, class Read>
Array<T> TableReader::list(Read read_one) {
  alignas(T) char room[1024];
  std::pmr::monotonic_buffer_resource scratch(room, sizeof room);
  std::pmr::vector<T> items(&scratch);
  items.reserve(sizeof room / sizeof(T));
  for (json_.open(); json_.more();) items.push_back(read_one());
  json_.close();
  return keep(items.data(), items.size());
}

int TableReader::one_of(std::initializer_list<std::string_view> words) {
  std::string_view word = json_.string();
  auto found = std::find(words.begin(), words.end(), word);
  if (found == words.end()) json_.fail("unknown word '" + std::string(word) + "'");
  return found - words.begin();
}

std::string_view TableReader::lowered(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), [](char c) { return c == lower(c); })) return text;
  char* copy = static_cast<char*>(table_.arena_.allocate(text.size(), 1));
  std::transform(text.begin(), text.end(), copy, lower);
  return {copy, text.size()};
}

Spelling TableReader::spelling() {
  std::string_view text = json_.string();
  return {text, table_.syntax.fold_case ? lowered(text) : text};
}

Starts TableReader::starts_of(std::string_view text) const {
  size_t first = text.find_first_not_of(table_.syntax.loose_commas ? " ," : " ");
  if (first == text.npos) return no_text();
  Starts starts;
  starts.add(text[first]);
  if (text.substr(first) == "+") starts.add('-');
  return starts;
}

Bits TableReader::bits() {
  std::string_view text = json_.string();
  size_t at = std::min(text.find('@'), text.size());
  int shift = 0;
  if (at < text.size() &&
      (std::from_chars(text.data() + at + 1, text.data() + text.size(), shift).ec != std::errc() ||
       shift < 0)) {
    json_.fail("bad shift");
  }
  if (at && shift + 4 * (int64_t(at) - 1) >= kWordBits) json_.fail("bad bits");
  Bits word;
  for (constexpr size_t kLimbDigits = 16; at; shift += 64) {
    size_t start = at - std::min(at, kLimbDigits);
    uint64_t limb = 0;
    for (char c : text.substr(start, at - start)) {
      if (!is_digit(c) && (c < 'a' || c > 'f')) json_.fail("bad bits");
      limb = limb << 4 | ((c & 15) + 9 * (c >> 6));
    }
    word |= Bits::at(shift, std::min(64, kWordBits - shift), limb);
    at = start;
  }
  return word;
}

Field TableReader::field() {
  std::string_view text = json_.string();
  const char *at = text.data(), *end = at + text.size();
  auto take = [&](char c) {
    if (at == end || *at != c) return false;
    ++at;
    return true;
  };
  auto number = [&] {
    int64_t value = 0;
    auto [stop, error] = std::from_chars(at, end, value);
    if (error != std::errc() || value > kMaxScale || value < -kMaxScale) json_.fail("bad field");
    at = stop;
    return value;
  };
  Field field;
  Slice slices[64];
  size_t count = 0;
  field.is_signed = take('s');
  for (; at < end && is_digit(*at); take(',')) {
    const int64_t start = number();
    const int64_t width = take(':') ? number() : 1;
    if (width < 1 || field.width + width > 64 || start + width > kWordBits)
      json_.fail("a field leaves the word");
    slices[count++] = {uint8_t(start), uint8_t(width)};
    field.width += width;
    field.mask |= Bits::at(start, width);
  }
  if (take('*')) field.scale = number();
  if (take('+')) field.bias = number();
  if (at != end || !field.scale) json_.fail("bad field");
  field.slices = keep(slices, count);
  return field;
}

Use TableReader::use() { return Use(one_of({"both", "parse", "print"})); }

int TableReader::type(std::string_view name) {
  int number = constant_type(name);
  if (number < 0) json_.fail("unknown type '" + std::string(name) + "'");
  return number;
}

const Node* TableReader::node() {
  if (json_.peek() == '"') {
    Spelling text = spelling();
    const Node*& shared = texts_[text.printed];
    if (!shared) {
      Text* made = make<Text>(Kind::kText);
      made->text = text;
      made->starts = starts_of(text.matched);
      made->alphabet = Alphabet::of(text.matched);
      shared = made;
    }
    return shared;
  }
  if (json_.peek() != '[') {
    auto found = defined_.find(json_.integer<uint32_t>());
    if (found == defined_.end()) json_.fail("a node is used before it is defined");
    return found->second;
  }
  if (++nesting_ > kMaxHeight) json_.fail("nodes nest too deeply");
  json_.open();
  const Node* made = tagged_node();
  json_.close();
  --nesting_;
  return made;
}

const Node* TableReader::child(Node* parent) {
  const Node* made = node();
  if (made->height >= kMaxHeight) json_.fail("nodes nest too deeply");
  parent->branches |= made->branches;
  parent->height = std::max<int>(parent->height, made->height + 1);
  return made;
}

Node* TableReader::tagged_node() {
  Kind kind =
      Kind(1 + one_of({"mnemonic", "number", "float", "target", "register", "names", "const", "literal",
                       "seq", "set", "choice", "operand", "require", "invalid", "hidden", "access"}));
  switch (kind) {
    case Kind::kNumber: {
      auto* number = make_with_field<Number>(kind);
      take_expressions(number);
      number->format = Number::Format(one_of({"dec", "hex", "digits"}));
      Array<int64_t> accept = list<int64_t>([&] { return json_.integer<int64_t>(); });
      number->wraps = accept.size() == 2;
      if (number->wraps) {
        number->low = accept[0];
        number->high = accept[1];
      }
      return number;
    }
    case Kind::kFloat: {
      auto* real = make_with_field<Float>(kind);
      take_expressions(real);
      real->exponent = json_.bounded(2, std::min(11, real->field.width - 2));
      if (real->field.width - 1 - real->exponent > 52) json_.fail("a float is wider than a double");
      real->quiet = json_.integer<uint64_t>();
      real->signalling = json_.integer<uint64_t>();
      return real;
    }
    case Kind::kTarget: {
      auto* target = make_with_field<Target>(kind);
      take_expressions(target);
      target->branches = true;
      target->absolute = json_.bounded(0, 1);
      return target;
    }
    case Kind::kRegister: {
      auto* reg = make<Register>(kind);
      reg->file = spelling();
      reg->field = field();
      reg->limit = json_.bounded(0, kMaxRegisters);
      reg->count = json_.bounded(1, kMaxRegisters);
      reg->ranged = json_.bounded(0, 1);
      reg->align = json_.bounded(1, kMaxRegisters);
      reg->starts = reg->file.matched.empty() ? any_start() : starts_of(reg->file.matched);
      if (reg->ranged) reg->starts.add('[');
      Alphabet index = reg->ranged ? Alphabet::any() : Alphabet{{}, Characters::of("0123456789")};
      reg->alphabet = Alphabet::of(reg->file.matched).then(index);
      return reg;
    }
    case Kind::kNames:
    case Kind::kConst:
      return names(kind);
    case Kind::kLiteral: {
      auto* literal = make_with_field<Literal>(kind);
      take_expressions(literal);
      literal->type_name = json_.string();
      literal->type = type(literal->type_name);
      return literal;
    }
    case Kind::kSeq:
    case Kind::kSet:
      return sequence(kind);
    case Kind::kChoice:
      return choice();
    case Kind::kOperand: {
      auto* operand = make<Operand>(kind);
      operand->node = child(operand);
      operand->starts = operand->node->starts;
      operand->alphabet = operand->node->alphabet;
      operand->role = json_.string();
      operand->type = json_.string();
      operand->access = json_.string();
      operand->count = json_.bounded(0, kMaxRegisters);
      return operand;
    }
    case Kind::kRequire:
      return require();
    case Kind::kInvalid: {
      auto* invalid = make<Invalid>(kind);
      invalid->starts = {};
      invalid->alphabet = Alphabet::none();
      invalid->message = json_.string();
      return invalid;
    }
    case Kind::kHidden: {
      auto* hidden = make<Hidden>(kind);
      hidden->mask = bits();
      hidden->value = bits();
      hidden->origin = json_.string();
      return hidden;
    }
    case Kind::kAccess: {
      auto* access = make<Access>(kind);
      access->file = json_.string();
      access->field = field();
      access->access = json_.string();
      access->limit = json_.bounded(0, kMaxRegisters);
      access->count = json_.bounded(0, kMaxRegisters);
      return access;
    }
    default: {
      Node* mnemonic = make<Node>(Kind::kMnemonic);
      mnemonic->starts = any_start();
      return mnemonic;
    }
  }
}

Node* TableReader::names(Kind kind) {
  auto* names = make_with_field<Names>(kind);
  bool typed = kind == Kind::kConst;
  names->starts = {};
  names->alphabet = Alphabet::none();
  if (typed) {
    take_expressions(names);
    names->type_name = json_.string();
    names->type = type(names->type_name);
  }
  names->entries = list<Entry>([&] {
    Entry entry{};
    json_.open();
    entry.raw = json_.integer<uint64_t>();
    entry.text = spelling();
    if (typed) entry.pattern = json_.integer<uint64_t>();
    json_.close();
    if (entry.raw & ~low_mask(names->field.width)) json_.fail("a name's value does not fit its field");
    entry.starts = starts_of(entry.text.matched);
    names->starts.add(entry.starts);
    names->alphabet = names->alphabet.otherwise(Alphabet::of(entry.text.matched));
    names->starts.empty |= entry.starts.empty && !typed;
    return entry;
  });
  std::vector<const Entry*> sorted;
  sorted.reserve(names->entries.size());
  for (const Entry& entry : names->entries) sorted.push_back(&entry);
  std::sort(sorted.begin(), sorted.end(),
            [](auto* a, auto* b) { return a->raw != b->raw ? a->raw < b->raw : a < b; });
  auto end = std::unique(sorted.begin(), sorted.end(), [](auto* a, auto* b) { return a->raw == b->raw; });
  names->sorted = keep(sorted.data(), end - sorted.begin());
  return names;
}

Node* TableReader::sequence(Kind kind) {
  Seq* seq = kind == Kind::kSet ? make<Set>(kind) : make<Seq>(kind);
  seq->children = list<const Node*>([&] {
    const Node* made = child(seq);
    if (seq->starts.empty || kind == Kind::kSet) seq->starts.add(made->starts);
    seq->starts.empty &= made->starts.empty;
    seq->alphabet = seq->alphabet.then(made->alphabet);
    return made;
  });
  if (kind == Kind::kSet) {
    if (seq->children.size() > kMaxSetChildren) json_.fail("a set has too many children");
    seq->alphabet.allowed = Characters::all();
    static_cast<Set*>(seq)->separator = json_.string();
    static_cast<Set*>(seq)->also = json_.string();
  }
  return seq;
}

Node* TableReader::choice() {
  auto* choice = make<Choice>(Kind::kChoice);
  choice->starts = {};
  choice->alphabet = Alphabet::none();
  Bits earlier;
  choice->arms = list<Arm>([&] {
    Arm arm{};
    json_.open();
    arm.node = child(choice);
    if (json_.more()) {
      arm.mask = bits();
      arm.value = bits();
    }
    if (json_.more()) {
      arm.size = json_.bounded(0, kMaxBytes);
      arm.use = use();
    }
    table_.one_size &= arm.size <= table_.syntax.unit;
    json_.close();
    if ((arm.value & ~arm.mask).any()) json_.fail("an arm's value has bits outside its mask");
    arm.tests = arm.mask | required_bits(arm.node);
    arm.earlier = earlier;
    if (arm.use != Use::kParse) earlier |= arm.tests;
    if (arm.use != Use::kPrint) {
      choice->starts.add(arm.node->starts);
      choice->starts.empty |= arm.node->starts.empty;
      choice->alphabet = choice->alphabet.otherwise(arm.node->alphabet);
    }
    return arm;
  });
  return choice;
}

Node* TableReader::require() {
  auto* require = make_with_field<Require>(Kind::kRequire);
  require->ranges = list<Range>([&] {
    json_.open();
    Range range{json_.integer<uint64_t>(), json_.integer<uint64_t>()};
    json_.close();
    return range;
  });
  for (size_t i = 1; i < require->ranges.size(); ++i) {
    if (require->ranges[i].low <= require->ranges[i - 1].high)
      json_.fail("ranges overlap or are out of order");
  }
  require->message = json_.string();
  return require;
}

void TableReader::syntax() {
  Syntax& syntax = table_.syntax;
  syntax.unit = json_.bounded(1, kMaxBytes);
  syntax.terminator = json_.string();
  syntax.label_open = json_.string();
  syntax.label_close = json_.string();
  syntax.fold_case = json_.bounded(0, 1);
  syntax.loose_commas = json_.bounded(0, 1);
  for (std::string_view word : list<std::string_view>([&] { return spelling().matched; })) {
    if (!word.empty() && word.back() == '#') {
      syntax.reserved_stems.insert(word.substr(0, word.size() - 1));
    } else {
      syntax.reserved.insert(word);
    }
  }
  syntax.rules = json_.string();
  syntax.is_amd = syntax.rules == "amd";
}

void TableReader::form() {
  Form& form = table_.forms.emplace_back();
  form.number = table_.forms.size() - 1;
  form.name = json_.string();
  form.size = json_.bounded(1, kMaxBytes);
  table_.one_size &= form.size == table_.syntax.unit;
  form.mask = bits();
  form.value = bits();
  if ((form.value & ~form.mask).any()) json_.fail("a form's value has bits outside its mask");
  form.root = node();
  form.defaults = bits();
  form.aliases = list<std::string_view>([&] { return json_.string(); });
  form.use = use();
  form.traits = list<std::string_view>([&] { return json_.string(); });
  form.effects = node();
  form.examples = list<Bits>([&] { return bits(); });
}

void TableReader::read() {
  enum Record { kSyntax, kNode, kPrefix, kForm, kEnd };
  size_t records = table_.text_.size() / kUsualRecordSize;
  table_.forms.reserve(records);
  defined_.reserve(records);
  json_.open();
  if (json_.string() != "gpuasm-table") json_.fail("not a gpuasm table");
  if (int version = json_.integer<int>(); version != kFormatVersion) {
    json_.fail("table format " + std::to_string(version) + " needs another version of gpuasm");
  }
  json_.string();  // the oracle
  json_.close();
  for (int record = kSyntax; record != kEnd; json_.close()) {
    if (!json_.peek()) json_.fail("the table is cut short");
    json_.open();
    record = one_of({"syntax", "node", "prefix", "form", "end"});
    if (record == kSyntax) syntax();
    if (record == kForm) form();
    if (record == kPrefix) table_.syntax.prefix = node();
    if (record == kNode) {
      uint32_t number = json_.integer<uint32_t>();
      if (!defined_.emplace(number, node()).second) json_.fail("a node is defined twice");
    }
  }
  table_.by_spelling.reserve(2 * table_.forms.size());
  for (const Form& form : table_.forms) {
    table_.by_spelling[lowered(form.name)].push_back(&form);
    for (std::string_view alias : form.aliases) table_.by_spelling[lowered(alias)].push_back(&form);
  }
}

}  // namespace gpuasm
