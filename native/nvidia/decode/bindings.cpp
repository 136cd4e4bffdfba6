// The Python module gpuasm.nvidia.binary._decoded. Its stub, _decoded.pyi, documents it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/python.hpp"
#include "nvidia/decode/catalog.hpp"
#include "nvidia/decode/stack.hpp"

namespace nb = nanobind;
using namespace nb::literals;

namespace gpuasm::sass {
namespace {

Traits as_traits(nb::handle object) {
  auto flag = [&](const char* name) { return nb::cast<bool>(object.attr(name)); };
  auto number = [&](const char* name) { return nb::cast<uint32_t>(object.attr(name)); };
  Traits traits;
  traits.head = number("head");
  traits.operation = number("operation");
  traits.transfer = flow::Kind(number("transfer"));
  traits.indirect = flag("indirect");
  traits.convergence = flag("convergence");
  traits.waits_by_operand = flag("waits_by_operand");
  traits.timed = flag("timed");
  traits.early_predicate = flag("early_predicate");
  traits.holds_uniform_sources = flag("holds_uniform_sources");
  traits.in_group = flag("in_group");
  traits.meets = flag("meets");
  traits.blocks = flag("blocks");
  traits.read_queue = number("read_queue");
  traits.write_queue = number("write_queue");
  traits.is_local = flag("is_local");
  traits.access_size = number("access_size");
  return traits;
}

Decoded decode(Catalog& catalog, nb::handle object, int64_t address,
               std::map<int64_t, std::vector<int64_t>> jumps, nb::handle describe) {
  Buffer code(object, address);
  Decoded decoded;
  decoded.address = address;
  decoded.jumps = std::move(jumps);
  auto ask = [&](std::string_view mnemonic, const std::vector<std::string_view>& modifiers) {
    nb::gil_scoped_acquire python;
    return as_traits(describe(mnemonic, modifiers));
  };
  nb::gil_scoped_release native;
  catalog.decode(code.bytes(), code.size(), ask, decoded);
  return decoded;
}

auto port(Catalog& catalog, size_t number) {
  Port port = catalog.port(number);
  return std::tuple(port.operation, kFileNames[port.file], port.writes, port.upper, port.field);
}

std::vector<uint32_t> heads(const Decoded& decoded) {
  std::vector<uint32_t> found;
  for (const Instruction& instruction : decoded.instructions) found.push_back(instruction.traits->head);
  return found;
}

std::vector<uint32_t> find(const Decoded& decoded, nb::bytes wanted) {
  std::string_view flags(wanted.c_str(), wanted.size());
  std::vector<uint32_t> found;
  for (uint32_t index = 0; index < decoded.instructions.size(); ++index) {
    uint32_t head = decoded.instructions[index].traits->head;
    if (head < flags.size() && flags[head]) found.push_back(index);
  }
  return found;
}

nb::list transfers(const Decoded& decoded) {
  nb::list found;
  for (const Branch& branch : decoded.branches)
    found.append(nb::make_tuple(branch.index, int(branch.kind), decoded.targets(branch), branch.conditional));
  return found;
}

nb::list operands(const Decoded& decoded, size_t index) {
  nb::list found;
  for (const Operand& operand : decoded.operands(decoded.instructions.at(index)))
    found.append(nb::make_tuple(operand.first, operand.count, operand.writes));
  return found;
}

bool reuses(const Decoded& decoded, size_t index) {
  auto operands = decoded.operands(decoded.instructions.at(index));
  return std::any_of(operands.begin(), operands.end(), [](auto& operand) { return operand.reused; });
}

nb::list sources(const Decoded& decoded, size_t index) {
  nb::list found;
  for (const Operand& operand : decoded.operands(decoded.instructions.at(index))) {
    if (!operand.writes && operand.whole && operand.slot >= 0)
      found.append(nb::make_tuple(int(operand.slot), operand.first, operand.whole, operand.reused));
  }
  return found;
}

// A set of registers, as the bytes of a Python integer.
class Mask {
 public:
  void add(const Operand& operand) {
    for (int reg = operand.first; reg < operand.end(); ++reg) bytes_[reg / 8] |= 1 << reg % 8;
  }
  nb::object as_int() const { return int_from_bytes<sizeof bytes_>(bytes_); }

 private:
  uint8_t bytes_[(kRegisters + 7) / 8] = {};
};

nb::tuple masks(const Decoded& decoded) {
  nb::list read, written, replaced;
  nb::int_ none(0);
  Mask named;
  for (const Instruction& instruction : decoded.instructions) {
    Mask sources, results;
    for (const Operand& operand : decoded.operands(instruction)) {
      (operand.writes ? results : sources).add(operand);
      named.add(operand);
    }
    nb::object result_mask = results.as_int();
    read.append(sources.as_int());
    written.append(result_mask);
    replaced.append(instruction.guard == kAlways ? nb::handle(result_mask) : none);
  }
  return nb::make_tuple(read, written, replaced, named.as_int());
}

nb::list misplaced(const Decoded& decoded, int limit) {
  nb::list found;
  for (uint32_t index = 0; index < decoded.instructions.size(); ++index) {
    for (const Operand& operand : decoded.operands(decoded.instructions[index])) {
      if (!operand.whole || operand.file > kUniform) continue;
      int start = operand.first - kFileStarts[operand.file];
      int alignment = operand.whole >= 4 && operand.file == kGeneral ? 4 : operand.whole >= 2 ? 2 : 1;
      bool is_aligned = (start & (alignment - 1)) == 0;
      if (!is_aligned || (operand.file == kGeneral && start + operand.whole > limit))
        found.append(nb::make_tuple(index, operand.first, operand.whole, is_aligned ? 0 : alignment));
    }
  }
  return found;
}

std::vector<uint32_t> writers(const Decoded& decoded, int reg) {
  std::vector<uint32_t> found;
  for (uint32_t index = 0; index < decoded.instructions.size(); ++index) {
    auto operands = decoded.operands(decoded.instructions[index]);
    auto writes = [&](const Operand& operand) { return operand.writes && operand.holds(reg); };
    if (std::any_of(operands.begin(), operands.end(), writes)) found.push_back(index);
  }
  return found;
}

nb::tuple stack(const Decoded& decoded,
                const std::map<uint32_t, std::pair<std::optional<int64_t>, bool>>& given) {
  std::map<uint32_t, PointerChange> changes;
  for (auto& [index, change] : given) changes[index] = {change.first, change.second};
  Stack found = follow_stack(decoded, changes);
  nb::list strays;
  for (const Extent& each : found.strays) strays.append(nb::make_tuple(each.index, each.start, each.end));
  return nb::make_tuple(found.frame, found.is_dynamic, strays, found.unbalanced);
}

nb::list constants_past(const Decoded& decoded, const std::map<int64_t, int64_t>& sizes) {
  nb::list found;
  for (const ConstantRead& read : decoded.constant_reads) {
    auto size = sizes.find(read.bank);
    if (size != sizes.end() && read.end > size->second) found.append(read.index);
  }
  return found;
}

int64_t last_before(const Decoded& decoded, size_t end, nb::bytes skipped) {
  std::string_view flags(skipped.c_str(), skipped.size());
  for (; end; --end) {
    uint32_t head = decoded.instructions.at(end - 1).traits->head;
    if (head >= flags.size() || !flags[head]) break;
  }
  return int64_t(end) - 1;
}

nb::object transfer(const Decoded& decoded, uint32_t index) {
  auto is_before = [&](const Branch& each) { return each.index < index; };
  auto found = std::partition_point(decoded.branches.begin(), decoded.branches.end(), is_before);
  if (found == decoded.branches.end() || found->index != index) return nb::none();
  return nb::make_tuple(int(found->kind), decoded.targets(*found), found->conditional);
}

std::vector<uint32_t> jumps_into(const Decoded& decoded, int64_t start, int64_t stop) {
  std::vector<uint32_t> found;
  for (const Branch& branch : decoded.branches) {
    if (branch.kind != flow::kJump) continue;
    std::vector<int64_t> targets = decoded.targets(branch);
    auto is_inside = [&](int64_t target) { return start <= target && target < stop; };
    if (std::any_of(targets.begin(), targets.end(), is_inside)) found.push_back(branch.index);
  }
  return found;
}

int counted_scoreboards(const Decoded& decoded) {
  int mask = 0;
  for (const Instruction& instruction : decoded.instructions) mask |= 1 << instruction.counted;
  return mask & low_mask(kGroupScoreboard);
}

}  // namespace
}  // namespace gpuasm::sass

NB_MODULE(_decoded, module) {
  using namespace gpuasm::sass;
  nb::module_::import_("gpuasm.isa._engine");
  nb::class_<Decoded>(module, "Decoded")
      .def("__len__", [](const Decoded& decoded) { return decoded.instructions.size(); })
      .def(
          "head",
          [](const Decoded& decoded, size_t index) { return decoded.instructions.at(index).traits->head; },
          "index"_a)
      .def(
          "guard", [](const Decoded& decoded, size_t index) { return decoded.instructions.at(index).guard; },
          "index"_a)
      .def("heads", heads)
      .def("find", find, "wanted"_a)
      .def("last_before", last_before, "end"_a, "skipped"_a)
      .def("transfers", transfers)
      .def("transfer", transfer, "index"_a)
      .def("jumps_into", jumps_into, "start"_a, "stop"_a)
      .def("writers", writers, "register"_a)
      .def("stack", stack, "changes"_a)
      .def("constants_past", constants_past, "sizes"_a)
      .def("operands", operands, "index"_a)
      .def("reuses", reuses, "index"_a)
      .def("sources", sources, "index"_a)
      .def("masks", masks)
      .def("misplaced", misplaced, "limit"_a)
      .def("counted_scoreboards", counted_scoreboards);
  nb::class_<Catalog>(module, "Catalog")
      .def(nb::init<const gpuasm::Engine&>(), "engine"_a)
      .def("decode", decode, "code"_a, "address"_a, "jumps"_a, "describe"_a, nb::keep_alive<0, 1>())
      .def("port", port, "number"_a);
}
