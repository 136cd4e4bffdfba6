#include "engine/columns.hpp"

#include "engine/table.hpp"

namespace gpuasm {
namespace {

constexpr int kFirstPredicateResultBit = 81, kSecondPredicateResultBit = 84, kMaskBit = 72, kMaskWidth = 4;
constexpr int kHighHalfBit = 48;

// What a column can hold, over all the words of its form.
struct Contents {
  bool has_predicate = false, has_data = false, has_target = false, has_keyword = false;
  bool has_offset = false, is_high_half = false, is_mask = false;
  int brackets = 0;  // the most that one of its fixed words opens
  std::string_view space;
  const Register* first_register = nullptr;
  const Register* predicate = nullptr;
  Bits bits;

  bool is_constant() const { return space == "c" || space == "cx"; }
  bool is_address() const { return brackets && !is_constant(); }
};

void note_words(std::string_view words, Contents& contents) {
  size_t bracket = words.find('[');
  if (words == " ") {
    contents.has_offset = true;
  } else if (bracket != words.npos) {
    if (!contents.brackets) contents.space = words.substr(0, bracket);
    contents.brackets = std::max(contents.brackets, words[0] == ']' ? 2 : 1);
  } else if (has_prefix(words, "SR") || has_suffix(words, "PR")) {
    contents.has_data = true;
  } else if (!words.empty() && (is_word(words[0]) || words[0] == '{') && !has_suffix(words, "PT")) {
    contents.has_keyword = true;
  }
}

void note(const Node& node, Contents& contents) {
  if (node.kind == Kind::kText) return note_words(node.as<Text>().text.printed, contents);
  if (node.kind == Kind::kNames) {
    for (const Entry& entry : node.as<Names>().entries) note_words(entry.text.printed, contents);
    return;
  }
  if (node.kind < Kind::kNumber || node.kind > Kind::kRegister) return;
  const Field& field = node.as<FieldNode>().field;
  contents.bits |= field.mask;
  if (node.kind == Kind::kRegister) {
    auto& reg = node.as<Register>();
    if (has_suffix(reg.file.printed, "P")) {
      contents.has_predicate = true;
      contents.predicate = &reg;
    } else {
      contents.has_data = true;
      if (!contents.first_register) contents.first_register = &reg;
    }
  } else if (node.kind == Kind::kTarget) {
    contents.has_target = true;
  } else {
    contents.has_data = true;
    contents.is_high_half = node.kind == Kind::kFloat && field.start() == kHighHalfBit;
    contents.is_mask = node.kind == Kind::kNumber && field.start() == kMaskBit && field.width == kMaskWidth;
  }
}

// The operand in a column, if the table leaves it without a name of its own.
const Operand* unnamed_operand(const Node* column) {
  const Operand* found = nullptr;
  for_each_node(column, [&](const Node& node) {
    if (found || node.kind != Kind::kOperand) return;
    std::string_view role = node.as<Operand>().role;
    if (role == "operand" || role == "guard" || role == "descriptor") found = &node.as<Operand>();
  });
  return found;
}

// Hands out each kind's slots in order.
class Namer {
 public:
  explicit Namer(const Form& form) : form_(form) {}

  void name(Column& column) {
    Contents contents;
    for_each_node(column.operand, [&](const Node& node) { note(node, contents); });
    column.bits = contents.bits;
    column.has_offset = contents.has_offset;
    if (column.operand->role != "operand") {
      column.slot = column.operand->role == "guard" ? "guard" : "desc";
      return;
    }
    if (contents.has_predicate) column.slot = column.predicate_slot = predicate_slot(*contents.predicate);
    if (!contents.has_predicate || contents.has_data) column.slot = data_slot(contents);
    is_first_ = false;
  }

 private:
  template <size_t kCount>
  static std::string_view next(const std::string_view (&slots)[kCount], size_t& used) {
    return slots[std::min(used++, kCount - 1)];
  }

  // Where the table does not know a field's access, its place tells.
  bool is_written(const Register& reg, bool is_result_field) const {
    bool reads = false, writes = false;
    for_each_node(form_.effects, [&](const Node& node) {
      if (node.kind != Kind::kAccess || node.as<Access>().field.mask != reg.field.mask) return;
      (node.as<Access>().access == "w" ? writes : reads) = true;
    });
    return writes || (is_result_field && !reads);
  }

  std::string_view predicate_slot(const Register& reg) {
    static constexpr std::string_view kResults[] = {"pdst0", "pdst1", "pdst2"};
    static constexpr std::string_view kConditions[] = {"psrc0", "psrc1", "psrc2", "psrc3"};
    int bit = reg.field.start();
    if (is_written(reg, bit == kFirstPredicateResultBit || bit == kSecondPredicateResultBit))
      return next(kResults, predicate_results_);
    // Each input of PLOP3 is a predicate in some forms and a register's sign in others.
    return has_suffix(form_.name, "PLOP3") ? next(kSourceSlots, sources_) : next(kConditions, conditions_);
  }

  std::string_view data_slot(const Contents& contents) {
    static constexpr std::string_view kAddresses[] = {"addr", "addr1", "addr2"};
    std::string_view name = form_.name;
    if (contents.is_address() && contents.space == "desc" && contents.brackets == 1) return "desc";
    if (contents.is_address() && !has_suffix(name, "MMA")) return next(kAddresses, addresses_);
    if (const Register* reg = contents.brackets ? nullptr : contents.first_register) {
      bool is_usual = reg->field.start() == kDestinationBit;
      if (is_written(*reg, is_usual && has_suffix(reg->file.printed, "R"))) return is_usual ? "dst" : "dst1";
    }
    // These move a value into state that the tables have no accesses for.
    if (is_first_ && (name == "BMOV" || name == "RPCMOV" || name == "R2P" || name == "UR2UP")) return "dst";
    if (contents.has_target && !contents.has_offset) return "target";
    if (contents.has_keyword && !contents.has_data) return "keyword";
    if (contents.is_mask) return "mask";
    return source_slot(contents);
  }

  std::string_view source_slot(const Contents& contents) {
    // One descriptor stands for both factors of a warpgroup's product, unless the first is in registers.
    if (contents.space == "gdesc" && has_suffix(form_.name, "GMMA")) sources_ = 1;
    if (contents.is_high_half && sources_ < std::size(kHighSlots)) return kHighSlots[sources_];
    return next(kSourceSlots, sources_);
  }

  const Form& form_;
  size_t sources_ = 0, conditions_ = 0, predicate_results_ = 0, addresses_ = 0;
  bool is_first_ = true;
};

Columns columns_of(const Form& form) {
  Columns columns;
  if (form.root->kind != Kind::kSeq) return columns;
  Namer namer(form);
  for (const Node* child : form.root->as<Seq>().children) {
    Column& column = columns.emplace_back();
    column.node = child;
    column.operand = unnamed_operand(child);
    if (column.operand) namer.name(column);
  }
  return columns;
}

}  // namespace

ColumnCache::~ColumnCache() {
  for (size_t i = 0; i < size_; ++i) delete known_[i].load();
}

void ColumnCache::make_room(size_t forms) {
  known_ = std::make_unique<std::atomic<const Columns*>[]>(forms);
  size_ = forms;
}

const Columns& ColumnCache::of(const Form& form) const {
  const Columns* known = known_[form.number].load();
  if (known) return *known;
  auto made = std::make_unique<Columns>(columns_of(form));
  return known_[form.number].compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

}  // namespace gpuasm
