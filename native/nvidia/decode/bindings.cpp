// The Python module gpuasm.nvidia.binary._decoded. Its stub, _decoded.pyi, documents it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bindings/python.hpp"
#include "nvidia/decode/catalog.hpp"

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
      .def("transfers", transfers)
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
