#include "program/reading.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings/python.hpp"

namespace nb = nanobind;

namespace gpuasm::flow {
namespace {

template <class T = int>
T get(nb::handle object, const char* name) {
  return nb::cast<T>(object.attr(name));
}

// The position of a word among the choices.
template <class T>
T choice(nb::handle word, std::initializer_list<std::string_view> choices) {
  auto found = std::find(choices.begin(), choices.end(), nb::cast<std::string_view>(word));
  if (found == choices.end()) throw nb::value_error("no such choice");
  return T(found - choices.begin());
}

template <class Read>
auto each(nb::handle items, Read read) {
  std::vector<decltype(read(items))> found;
  for (nb::handle item : items) found.push_back(read(item));
  return found;
}

bool read_bool(nb::handle object) { return nb::cast<bool>(object); }
std::string read_bytes(nb::handle object) { return std::string(Buffer(object, 0).view()); }
Registers read_range(nb::handle range) {
  return {get<uint16_t>(range, "start"), get<uint16_t>(range, "stop")};
}

BitField read_field(nb::handle slices) {
  return {each(
      slices, [](nb::handle pair) { return Slice{nb::cast<uint8_t>(pair[0]), nb::cast<uint8_t>(pair[1])}; })};
}

// Turns the names and masks of patterns into the vocabulary's numbers, by asking `patterns.Numbering`.
struct Reader {
  nb::handle numbering;

  template <class T = int>
  T ask(const char* question, nb::handle subject) const {
    return nb::cast<T>(numbering.attr(question)(subject));
  }

  int side(nb::handle object, const char* name) const { return ask("side", object.attr(name)); }

  Selection selection(nb::handle operands) const {
    if (operands.is_none()) return {};
    return {get<uint8_t>(operands, "access"), get<bool>(operands, "ignores_halves"),
            ask<uint32_t>("roles", operands.attr("roles")),
            ask<uint32_t>("zones", operands.attr("registers"))};
  }

  Condition condition(nb::handle when) const {
    Condition made;
    made.test = choice<Condition::Test>(when.attr("test"),
                                        {"form", "field", "size", "operand", "reuses", "all", "any", "not"});
    made.low = made.test == Condition::kForm ? ask("test", when.attr("fits")) : get(when, "low");
    made.high = get(when, "high");
    made.field = read_field(when.attr("field"));
    made.selection = selection(when.attr("operands"));
    made.parts = each(when.attr("parts"), [&](nb::handle part) { return condition(part); });
    return made;
  }

  Operation operation(const Vocabulary& vocabulary, nb::handle description) const {
    Operation made;
    made.fits = read_bytes(numbering.attr("fits")(description.attr("facts")));
    made.name = ask("name", description.attr("name"));
    for (auto [name, access] : {std::pair{"reads", kReads}, {"writes", kWrites}}) {
      for (Registers range : each(description.attr(name), read_range)) {
        made.implicit.push_back(vocabulary.usage(range, access, vocabulary.implicit_role));
      }
    }
    for (nb::handle pair : description.attr("reads_if_set")) {
      made.flagged.emplace_back(nb::cast<uint8_t>(pair[0]) % kWordBits,
                                vocabulary.usage(read_range(pair[1]), kReads, vocabulary.implicit_role));
    }
    made.data_halves = choice<uint8_t>(description.attr("half"), {"l", "h", ""}) + 1;
    auto banks = each(description.attr("banks"),
                      [&](nb::handle roles) { return nb::len(roles) ? ask<uint32_t>("roles", roles) : 0; });
    std::copy_n(banks.begin(), std::min(banks.size(), std::size(made.bank_roles)), made.bank_roles);
    made.flag = read_range(description.attr("flag"));
    made.is_taken_if_set = get<bool>(description, "is_taken_if_set");
    if (!get<std::string>(description, "function").empty())
      made.function = ask("name", description.attr("function"));
    made.is_negated = get<bool>(description, "is_negated");
    return made;
  }

  Spacing spacing(nb::handle object) const {
    Spacing made;
    made.link = choice<Spacing::Link>(object.attr("link"), {"overlap", "same", "different", "unrelated"});
    made.peers = choice<Spacing::Peers>(object.attr("peers"), {"any", "same", "other"});
    made.rule = ask("rule", object.attr("rule"));
    made.first = side(object, "first");
    made.second = side(object, "second");
    made.distance = get(object, "distance");
    made.counts = side(object, "counts");
    made.ended_by = side(object, "ended_by");
    made.hidden_by = side(object, "hidden_by");
    made.outlasted_by = side(object, "outlasted_by");
    made.outlasted_after = get(object, "outlasted_after");
    made.paced_by = side(object, "paced_by");
    made.distance_after_pace = get(object, "distance_after_pace");
    made.via = each(object.attr("via"), [&](nb::handle passed) { return ask("side", passed); });
    made.distance_after_via = get(object, "distance_after_via");
    made.field = read_field(object.attr("same_field"));
    made.filler = read_bytes(numbering.attr("encode")(object.attr("filler")));
    made.repeats = get<bool>(object, "repeats");
    return made;
  }

  Hold hold(nb::handle object) const {
    auto users = each(object.attr("users"), [&](nb::handle user) {
      return User{side(user, "side"), ask("rule", user.attr("rule")), get<bool>(user, "if_leaving")};
    });
    return {side(object, "holder"),    ask("queue", object.attr("queue")), side(object, "released_by"),
            side(object, "only_with"), get<bool>(object, "if_exposed"),    users};
  }
};

}  // namespace

void read_vocabulary(nb::handle numbering, Vocabulary& made) {
  Reader reader{numbering};
  nb::object object = numbering.attr("vocabulary");
  made.describe = [&made, kept = nb::borrow(numbering)](int form) {
    nb::gil_scoped_acquire locked;
    return Reader{kept}.operation(made, kept.attr("vocabulary").attr("describe")(form));
  };
  for (auto [name, range] : get<nb::dict>(object, "files"))
    made.files.emplace_back(nb::cast<std::string>(name), read_range(range));
  for (auto [name, ranges] : get<nb::dict>(object, "names"))
    made.names[nb::cast<std::string>(name)] = each(ranges, read_range);
  for (auto [name, ranges] : get<nb::dict>(object, "implicit_names")) {
    made.implicit_names[nb::cast<std::string>(name)] = each(ranges, read_range);
  }
  for (auto [name, bit] : get<nb::dict>(numbering, "role_bits"))
    made.roles[nb::cast<std::string>(name)] = nb::cast<uint32_t>(bit);
  made.other_role = made.roles.at("other");
  made.implicit_role = made.roles.at("implicit");
  made.data_roles = reader.ask<uint32_t>("roles", object.attr("data_roles"));
  made.live_zones = reader.ask<uint32_t>("zones", object.attr("live"));
  for (nb::handle zone : numbering.attr("zone_numbers")) made.zones.push_back(nb::cast<uint8_t>(zone));
  made.banked = read_range(object.attr("banked"));
  made.bank_size = get(object, "bank_size");
  made.sides = each(numbering.attr("sides"), [&](nb::handle side) {
    return Side{reader.condition(side.attr("when")), reader.selection(side.attr("operands"))};
  });
  made.keeps = reader.side(object, "keeps");
  made.fills = reader.side(object, "fills");
  made.idles = reader.side(object, "idles");
  made.sets_bank = reader.side(object, "sets_bank");
  made.writes_any = reader.side(object, "writes_any");
  made.idle_states = read_field(object.attr("idle_states"));
  made.bank = read_field(object.attr("bank"));
  if (made.sides.size() > kMaxSides || made.zones.size() > kRegisters)
    throw nb::value_error("too many patterns");
  made.index_sides();
}

Rules read_rules(nb::handle numbering) {
  Reader reader{numbering};
  nb::object object = numbering.attr("timing");
  Rules made;
  for (nb::handle queue : numbering.attr("queues")) {
    made.queues.push_back({get(queue, "depth"), reader.side(queue, "members"),
                           reader.ask<uint64_t>("counted_by", queue.attr("counter"))});
    made.fillers.push_back(read_bytes(numbering.attr("encode")(queue.attr("counter").attr("wait")(0))));
  }
  made.waits = each(object.attr("waits"), [&](nb::handle wait) {
    return Wait{reader.side(wait, "side"), reader.ask<uint64_t>("counted_by", wait.attr("target")),
                read_field(wait.attr("field")), get<bool>(wait, "if_exposed")};
  });
  made.holds = each(object.attr("holds"), [&](nb::handle hold) { return reader.hold(hold); });
  made.spacings = each(object.attr("spacings"), [&](nb::handle spacing) { return reader.spacing(spacing); });
  made.is_wait = reader.side(object, "is_wait");
  if (nb::object exposure = object.attr("exposure"); !exposure.is_none()) {
    made.exposure = {reader.side(exposure, "side"), get(exposure, "base"), get<bool>(exposure, "by_pairs"),
                     get<bool>(exposure, "ends_with_write")};
  }
  return made;
}

Request read_request(nb::handle object) {
  return {each(object.attr("rules"), read_bool), get<bool>(object, "is_sure"),
          get<bool>(object, "has_callers"), get(object, "unknown_rule")};
}

Routine read_routine(nb::handle object, std::string_view code) {
  Routine made{code, {}, {}};
  Buffer offsets(object.attr("offsets"), 0);
  made.offsets.resize(offsets.size() / sizeof(uint32_t));
  if (made.offsets.empty()) throw nb::value_error("the offsets lack their end");
  std::memcpy(made.offsets.data(), offsets.bytes(), made.offsets.size() * sizeof(uint32_t));
  if (!std::is_sorted(made.offsets.begin(), made.offsets.end()) || made.offsets.back() > code.size()) {
    throw nb::value_error("the offsets do not fit the code");
  }
  int64_t address = get<int64_t>(object, "address");
  auto last = made.offsets.end() - 1;
  for (nb::handle item : object.attr("transfers").attr("items")()) {
    nb::object transfer = item[1], targets = transfer[1];
    Ending kind = choice<Ending>(transfer[0], {"next", "jump", "call", "return", "end"});
    Transfer own{nb::cast<uint32_t>(item[0]), kind, nb::cast<bool>(transfer[2]), false, {}};
    if (own.index >= made.count()) throw nb::index_error("a transfer is outside the code");
    for (nb::handle target : targets) {
      int64_t offset = -1;
      if (nb::try_cast(target, offset) && offset >= 0) offset -= address;
      auto found = std::lower_bound(made.offsets.begin(), last, offset);
      if (found != last && *found == offset) own.targets.push_back(found - made.offsets.begin());
    }
    bool leads_on = kind != Ending::kNext && kind != Ending::kEnd;
    own.escapes = leads_on && (own.targets.empty() || own.targets.size() < nb::len(targets));
    made.transfers.push_back(std::move(own));
  }
  return made;
}

}  // namespace gpuasm::flow
