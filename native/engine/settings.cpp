// Reads the named values of an AMD instruction from its modifiers, and from operands such as `vmcnt(0)`.
//
// In the table's fixed words, one that a colon or a parenthesis follows is a name, and the numbers and words
// after it are its value. Where a choice prints nothing, its next arm tells the name and the field.
#include "engine/records.hpp"

namespace gpuasm {
namespace {

class SettingReader {
 public:
  SettingReader(const Form& form, const Bits& word, Printer& printer, std::vector<Setting>& settings)
      : form_(form), word_(word), printer_(printer), settings_(settings) {}

  void read(const Operand& operand) {
    size_t first = settings_.size();
    is_open_ = false;
    first_shown_ = "";
    visit(operand.node, true);
    // Where the operand prints as a plain number, its counters are still in it.
    if (const Node* parts = settings_.size() == first ? first_set(operand) : nullptr) visit(parts, false);

    auto own = std::find_if(settings_.begin() + first, settings_.end(),
                            [&](const Setting& setting) { return setting.name == operand.role; });
    if (own != settings_.end()) {
      if (!own->items.size()) own->items.add(whole_field(operand));  // as in `offset:swizzle(...)`
    } else {
      // One field with several names, such as dpp_ctrl, tells which it has.
      open(operand.role).items.add(operand.type == "macro" ? whole_field(operand) : word_item(first_shown_));
    }
    auto is_empty = [](const Setting& setting) { return !setting.items.size(); };
    settings_.erase(std::remove_if(settings_.begin() + first, settings_.end(), is_empty), settings_.end());
  }

 private:
  static Setting::Item word_item(std::string_view word) { return {true, word, 0}; }
  static Setting::Item number_item(int64_t number) { return {false, "", number}; }

  static const Node* first_set(const Operand& operand) {
    const Node* found = nullptr;
    for_each_node(&operand, [&](const Node& node) {
      if (!found && node.kind == Kind::kSet) found = &node;
    });
    return found;
  }

  Setting::Item whole_field(const Operand& operand) const {
    const Field* widest = nullptr;
    for_each_node(&operand, [&](const Node& node) {
      const Field* field = node.kind == Kind::kNumber ? &node.as<Number>().field : nullptr;
      if (field && (!widest || field->width > widest->width)) widest = field;
    });
    return number_item(widest ? widest->raw(word_) : 0);
  }

  Setting& open(std::string_view name) {
    settings_.emplace_back().name = name;
    return settings_.back();
  }

  void add(const Setting::Item& item) {
    if (!is_open_) return;
    Setting& setting = settings_.back();
    setting.is_list |= setting.items.size() > 0;
    setting.items.add(item);
  }

  // `is_shown` is false inside an arm that the word does not print.
  void visit(const Node* node, bool is_shown) {
    if (--budget_ < 0) return;
    if (node->kind == Kind::kText) {
      read_words(node->as<Text>().text.printed, is_shown, is_shown);
    } else if (node->kind == Kind::kNames) {
      auto& names = node->as<Names>();
      if (const Entry* entry = names.find(names.field.raw(word_)))
        read_words(entry->text.printed, is_shown, true);
    } else if (node->kind == Kind::kNumber) {
      const Field& field = node->as<Number>().field;
      if (is_shown || field.width) add(number_item(field.value(word_)));
    } else if (node->kind == Kind::kSeq || node->kind == Kind::kSet) {
      for (const Node* child : node->as<Seq>().children) visit(child, is_shown);
    } else if (node->kind == Kind::kChoice) {
      visit_choice(node->as<Choice>(), is_shown);
    }
  }

  void visit_choice(const Choice& choice, bool is_shown) {
    auto walks = [&](const Arm& arm) {
      return arm.use != Use::kParse &&
             printer_.walk<Printer::kText>(form_, arm.node, word_, 0) == Printer::kPrinted;
    };
    for (const Arm& arm : choice.arms) {
      if (!word_.matches(arm.mask, arm.value) || !walks(arm)) continue;
      if (printer_.line.size()) return visit(arm.node, is_shown);
      break;
    }
    for (const Arm& arm : choice.arms) {
      if (walks(arm) && printer_.line.size()) return visit(arm.node, false);
    }
  }

  // `is_true` says that the words hold for this instruction, whether or not it prints them.
  void read_words(std::string_view words, bool is_shown, bool is_true) {
    for (size_t start = 0, end; start < words.size(); start = end + 1) {
      for (end = start; end < words.size() && is_word(words[end]);) ++end;
      std::string_view word = words.substr(start, end - start);
      char after = end < words.size() ? words[end] : 0;
      if (!word.empty()) read_word(word, after == ':' || after == '(', is_shown, is_true);
      if (after == '[' && is_open_) settings_.back().is_list = true;
      if (after == ')') is_open_ = false;
    }
  }

  void read_word(std::string_view word, bool is_name, bool is_shown, bool is_true) {
    if (Value value; read_number(word, value) == word.size()) return add(number_item(value.integer));
    if (is_open_ && !is_name) return add(word_item(is_true ? word : ""));
    if (is_shown && first_shown_.empty()) first_shown_ = word;
    Setting& setting = open(word);
    is_open_ = is_name;
    setting.is_flag = !is_name;
    if (setting.is_flag) setting.items.add(number_item(is_shown));
  }

  const Form& form_;
  const Bits& word_;
  Printer& printer_;
  std::vector<Setting>& settings_;
  bool is_open_ = false;  // the last setting takes more items
  std::string_view first_shown_;
  int budget_ = 10'000;  // shared nodes let a damaged table describe an endless walk
};

}  // namespace

const std::vector<Setting>& Decoder::settings() {
  if (has_settings_) return settings_;
  has_settings_ = true;
  settings_.clear();
  for (size_t index = 0; index < own_spans_; ++index) {
    const Node& node = *printer_.spans[index].node;
    if (node.kind != Kind::kOperand) continue;
    auto& operand = node.as<Operand>();
    if (operand.type == "modifier" || operand.type == "macro")
      SettingReader(*form, word, spare_, settings_).read(operand);
  }
  return settings_;
}

const Setting* Decoder::setting(std::string_view name) {
  for (const Setting& each : settings()) {
    if (each.name == name) return &each;
  }
  return nullptr;
}

}  // namespace gpuasm
