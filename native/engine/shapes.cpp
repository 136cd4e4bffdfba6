#include "engine/shapes.hpp"

#include <mutex>

#include "engine/constants.hpp"

namespace gpuasm::shapes {
namespace {

// Compiled code stays far below these. Noise does not, and is decoded without being remembered.
constexpr size_t kMaxShapes = 1 << 15, kMaxMasks = 48;
// A library's modules are read on several threads, and may be for as many targets.
constexpr size_t kMaxSpare = 32;

// As the printer decides it.
bool has_spelling(const Node& leaf, const Bits& word) {
  const Field& field = leaf.as<FieldNode>().field;
  if (leaf.kind == Kind::kRegister) {
    auto& reg = leaf.as<Register>();
    int64_t number = field.value(word);
    return number >= 0 && number <= reg.limit - (reg.ranged ? reg.count : 1);
  }
  if (leaf.kind == Kind::kLiteral) {
    bool is_explicit = (word & kExplicit).any();
    return spell_literal(leaf.as<Literal>().type, field.width, field.raw(word), is_explicit).has_value();
  }
  return leaf.kind == Kind::kRequire ? leaf.as<Require>().holds(word)
                                     : !!leaf.as<Names>().find(field.raw(word));
}

bool is_name(Kind kind) { return kind == Kind::kNames || kind == Kind::kConst; }
bool may_fail(Kind kind) {
  return is_name(kind) || kind == Kind::kRegister || kind == Kind::kLiteral || kind == Kind::kRequire;
}
bool is_number(Kind kind) {
  return kind == Kind::kNumber || kind == Kind::kFloat || kind == Kind::kTarget || kind == Kind::kAccess;
}

bool is_any_register(const Node& leaf) {
  if (leaf.kind != Kind::kRegister || leaf.as<Register>().field.is_signed) return false;
  return has_spelling(leaf, Bits{}) && has_spelling(leaf, ~Bits{});
}

// Gathers what the walks of one word have depended on.
class Trace {
 public:
  Trace(const Engine& engine, const Bits& word) : word_(word), printer_(engine) {}

  void take(const Bits& mask) { fixed_ |= mask; }

  // For a form or an arm that was passed over.
  void pass_over(const Form& form, const Bits& mask, const Bits& value, const Node* node) {
    if (!word_.matches(mask, value)) return refused_.push_back({mask, value});
    fixed_ |= mask;
    Bits read;
    bool has_choice = false;
    for_each_node(node, [&](const Node& each) {
      if (may_fail(each.kind)) read |= each.as<FieldNode>().field.mask;
      if (each.kind != Kind::kChoice) return;
      has_choice = true;
      for (const Arm& arm : each.as<Choice>().arms) read |= arm.mask;
    });
    if (!has_choice && printer_.walk<Printer::kNothing>(form, node, word_, 0) == Printer::kNoSpelling) {
      tests_.push_back({printer_.culprit, false});
    } else {
      fixed_ |= read;
    }
  }

  void follow(const Form& form, const std::vector<Span>& spans) {
    for (const Span& span : spans) {
      const Node& node = *span.node;
      if (is_name(node.kind)) {
        fixed_ |= node.as<FieldNode>().field.mask;
      } else if (may_fail(node.kind) || is_number(node.kind)) {
        values_ |= node.as<FieldNode>().field.mask;
        if (may_fail(node.kind) && !is_any_register(node)) tests_.push_back({&node, true});
      } else if (node.kind == Kind::kChoice) {
        for (const Arm* arm = node.as<Choice>().arms.begin(); arm != span.arm; ++arm) {
          if (arm->use != Use::kParse) pass_over(form, arm->mask, arm->value, arm->node);
        }
        fixed_ |= span.arm->mask;
      }
    }
  }

  // Leaves out the tests that the fixed bits decide.
  void fill(Shape& shape) {
    auto is_decided = [&](const Shape::Pattern& each) {
      return !word_.matches(each.mask & fixed_, each.value);
    };
    for (const Shape::Pattern& each : refused_) {
      Bits others = each.mask & ~values_;
      if (!is_decided(each) && !word_.matches(others, each.value)) fixed_ |= others;
    }
    shape.pattern = {fixed_, word_ & fixed_};
    for (const Shape::Pattern& each : refused_) {
      if (!is_decided(each)) shape.refused.push_back(each);
    }
    for (const Shape::Test& test : tests_) {
      if ((test.leaf->as<FieldNode>().field.mask & ~fixed_).any()) shape.tests.push_back(test);
    }
  }

 private:
  const Bits word_;
  Printer printer_;
  Bits fixed_ = kModes, values_;
  std::vector<Shape::Pattern> refused_;
  std::vector<Shape::Test> tests_;
};

bool passes(const Shape& shape, const Bits& word) {
  for (const Shape::Pattern& each : shape.refused) {
    if (word.matches(each.mask, each.value)) return false;
  }
  for (const Shape::Test& test : shape.tests) {
    if (has_spelling(*test.leaf, word) != test.has_spelling) return false;
  }
  return true;
}

uint32_t hash_of(const Bits& mask, const Bits& value) {
  return Bits{{value.limb[0], value.limb[1], mask.limb[0] ^ mask.limb[1]}}.hash();
}

std::mutex spare_mutex;
auto& spare = *new std::deque<std::unique_ptr<Shapes>>;  // never destroyed, as threads may outlast `main`

}  // namespace

Shapes::Shapes(const Engine& engine)
    : engine(engine), printer_(this->engine), masks_(engine.table->forms.size()), slots_(256) {}

const Shape* Shapes::find(const Bits& code, size_t available) {
  Bits word = code | engine.modes;
  Array<const Form*> forms = engine.table->dispatch.candidates(word);
  if (!forms.size()) return nullptr;
  std::vector<Bits>& masks = masks_[forms[0]->number];
  for (size_t at = 0; at < masks.size(); ++at) {
    if (const Shape* shape = known(word, masks[at], forms.begin(), available)) {
      if (at) std::swap(masks[at], masks[at - 1]);  // the usual ones come to the front
      return shape;
    }
  }
  return learn(word, available, masks);
}

const Shape* Shapes::known(const Bits& word, const Bits& mask, const Form* const* candidates,
                           size_t available) const {
  Bits value = word & mask;
  uint32_t hash = hash_of(mask, value);
  for (size_t at = hash;; ++at) {
    const Slot& slot = slots_[at & (slots_.size() - 1)];
    if (!slot.shape) return nullptr;
    const Shape& shape = *slot.shape;
    if (slot.hash != hash || shape.candidates != candidates || shape.longest > available) continue;
    if (shape.pattern.value == value && shape.pattern.mask == mask && passes(shape, word)) return &shape;
  }
}

const Shape* Shapes::learn(const Bits& word, size_t available, std::vector<Bits>& masks) {
  const Form* form = printer_.decode<Printer::kSpans>(word.bytes(), available, 0);
  if (!form) return nullptr;
  Shape& shape = spare_ = {};
  Array<const Form*> candidates = engine.table->dispatch.candidates(word);
  shape.candidates = candidates.begin();
  shape.form = form;
  shape.size = printer_.size;
  shape.longest = printer_.reach;
  shape.spans = printer_.spans;
  for (const Span& span : shape.spans) {
    if (span.node->kind == Kind::kTarget) shape.target = &span.node->as<Target>();
  }
  add_reaches(shape);

  Trace trace(engine, word);
  for (const Form* earlier : candidates) {
    if (earlier == form) break;
    trace.pass_over(*earlier, earlier->mask, earlier->value, earlier->root);
  }
  trace.take(form->mask);
  trace.follow(*form, shape.spans);
  if (printer_.walk<Printer::kSpans>(*form, form->effects, word, 0) == Printer::kPrinted) {
    add_reaches(shape);
    trace.follow(*form, printer_.spans);
  } else {
    trace.pass_over(*form, {}, {}, form->effects);
  }
  trace.fill(shape);

  bool has_mask = std::find(masks.begin(), masks.end(), shape.pattern.mask) != masks.end();
  bool has_room = kept_.size() < kMaxShapes && (has_mask || masks.size() < kMaxMasks);
  if (!has_room || shape.longest > available) return &shape;
  if (!has_mask) masks.push_back(shape.pattern.mask);
  shape.number = kept_.size();
  keep(kept_.emplace_back(std::move(shape)));
  return &kept_.back();
}

// Those of the printer's last walk.
void Shapes::add_reaches(Shape& shape) {
  auto add = [&](const Field& field, std::string_view file, int count, int limit) {
    size_t place = std::find(files.begin(), files.end(), file) - files.begin();
    if (place == files.size()) files.push_back(file);
    shape.reaches.push_back({&field, int(place), count, limit});
  };
  for (const Span& span : printer_.spans) {
    if (span.node->kind == Kind::kRegister) {
      auto& reg = span.node->as<Register>();
      add(reg.field, reg.file.printed, reg.count, reg.limit);
    } else if (span.node->kind == Kind::kAccess) {
      auto& access = span.node->as<Access>();
      add(access.field, access.file, access.count, access.limit);
    }
  }
}

void Shapes::keep(Shape& shape) {
  auto place = [&](const Shape& each) {
    uint32_t hash = hash_of(each.pattern.mask, each.pattern.value);
    size_t at = hash;
    while (slots_[at & (slots_.size() - 1)].shape) ++at;
    slots_[at & (slots_.size() - 1)] = {&each, hash};
  };
  if (4 * kept_.size() <= slots_.size()) return place(shape);
  slots_.assign(4 * slots_.size(), {});
  for (const Shape& each : kept_) place(each);
}

Loan::Loan(const Engine& engine) {
  std::lock_guard lock(spare_mutex);
  auto found = std::find_if(spare.begin(), spare.end(), [&](auto& each) {
    return each->engine.table == engine.table && each->engine.modes == engine.modes;
  });
  if (found == spare.end()) {
    shapes_ = std::make_unique<Shapes>(engine);
  } else {
    shapes_ = std::move(*found);
    spare.erase(found);
  }
}

Loan::~Loan() {
  std::lock_guard lock(spare_mutex);
  spare.push_front(std::move(shapes_));
  if (spare.size() > kMaxSpare) spare.pop_back();
}

}  // namespace gpuasm::shapes
