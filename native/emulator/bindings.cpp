// The module `gpuasm.emulator._machine`. `_machine.pyi` describes it.
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <deque>

#include "emulator/launch.hpp"
#include "emulator/matrix.hpp"

namespace nb = nanobind;

namespace gpuasm::emulator {
namespace {

template <class T>
T field(nb::handle record, const char* name) {
  return nb::cast<T>(record.attr(name));
}

// Keeps an object's memory in place.
struct Pinned {
  Pinned(nb::handle object, bool writable) {
    if (PyObject_GetBuffer(object.ptr(), &view, writable ? PyBUF_WRITABLE : PyBUF_SIMPLE))
      throw nb::python_error();
  }
  Pinned(const Pinned&) = delete;
  ~Pinned() { PyBuffer_Release(&view); }

  Py_buffer view;
};

// An op as `expressions.py` packs it.
struct PackedOp {
  i64 primitive, is_uniform, operands[kOperands], parameters[kParameters];
};

Lowered as_lowered(nb::handle record) {
  nb::bytes ops = field<nb::bytes>(record, "ops");
  Lowered lowered{field<u32>(record, "size"), std::vector<LoweredOp>(ops.size() / sizeof(PackedOp))};
  for (size_t n = 0; n < lowered.ops.size(); ++n) {
    PackedOp packed;
    std::memcpy(&packed, ops.c_str() + n * sizeof packed, sizeof packed);
    LoweredOp& op = lowered.ops[n];
    op.primitive = &primitives().at(packed.primitive);
    op.is_uniform = packed.is_uniform;
    std::copy_n(packed.operands, kOperands, op.operands);
    std::copy_n(packed.parameters, kParameters, op.parameters);
  }
  return lowered;
}

class PythonHost : public Host {
 public:
  explicit PythonHost(nb::handle host) : host_(host) {}

  std::optional<Fetched> fetch(u64 address, u32 mode) override {
    nb::gil_scoped_acquire python;
    nb::object found = host_.attr("fetch")(address, mode);
    if (found.is_none()) return std::nullopt;
    nb::object roles = found[1];
    return Fetched{as_lowered(found[0]),
                   {field<bool>(roles, "is_watched"), field<std::vector<u32>>(roles, "produces"),
                    field<std::vector<u32>>(roles, "consumes"), field<std::optional<u32>>(roles, "certain")}};
  }
  bool confirm(u32 suspect, const std::vector<u64>& path) override {
    nb::gil_scoped_acquire python;
    return nb::cast<bool>(host_.attr("confirm")(suspect, path));
  }
  void trace(u64 address, bool ran, const std::vector<Written>& written) override {
    nb::gil_scoped_acquire python;
    host_.attr("trace")(address, ran, written);
  }
  void poll(u64 blocks, u64 instructions) override {
    nb::gil_scoped_acquire python;
    if (PyErr_CheckSignals()) throw nb::python_error();
    host_.attr("poll")(blocks, instructions);
  }

 private:
  nb::handle host_;
};

nb::tuple run_from_python(nb::handle plan, nb::handle host) {
  Launch launch;
  launch.grid = field<Triple>(plan, "grid");
  launch.cluster = field<Triple>(plan, "cluster");
  launch.threads = field<u32>(plan, "threads");
  launch.lanes = field<int>(plan, "lanes");
  launch.diverges = field<bool>(plan, "diverges");
  nb::bytes registers = field<nb::bytes>(plan, "registers");
  launch.registers.assign(registers.c_str(), registers.size());
  launch.first_register = field<u32>(plan, "first_register");
  launch.first_vector = field<u32>(plan, "first_vector");
  launch.frame_size = field<u32>(plan, "frame_size");
  launch.shared_start = field<u32>(plan, "shared_start");
  launch.shared_end = field<u32>(plan, "shared_end");
  launch.local_size = field<u32>(plan, "local_size");
  launch.shared_window = field<u64>(plan, "shared_window");
  launch.local_window = field<u64>(plan, "local_window");
  launch.prologue = as_lowered(plan.attr("prologue"));
  launch.entry = field<u64>(plan, "entry");
  launch.mode = field<u32>(plan, "mode");
  launch.limit = field<u64>(plan, "limit");
  launch.workers = field<int>(plan, "workers");
  launch.vectors = Vectors(std::clamp<int>(field<int>(plan, "vectors"), kBaseline, best_vectors()));
  launch.warm_up = field<u32>(plan, "warm_up");
  launch.finds_races = field<bool>(plan, "finds_races");
  launch.finds_hazards = field<bool>(plan, "finds_hazards");
  launch.profiles = field<bool>(plan, "profiles");
  launch.traced = field<decltype(launch.traced)>(plan, "traced");
  std::deque<Pinned> pinned;
  for (nb::handle region : plan.attr("regions")) {
    bool writable = field<bool>(region, "writable");
    const Py_buffer& view = pinned.emplace_back(region.attr("data"), writable).view;
    launch.regions.push_back(
        {field<u64>(region, "address"), u64(view.len), static_cast<u8*>(view.buf), writable});
  }

  PythonHost python_host(host);
  Outcome outcome;
  {
    nb::gil_scoped_release others_may_run;
    outcome = run(launch, python_host);
  }
  nb::list counts;
  for (const auto& [address, count] : outcome.counts)
    counts.append(nb::make_tuple(address, count.executed, count.sectors, count.passes, count.conflicts));
  return nb::make_tuple(outcome.fault, counts);
}

}  // namespace
}  // namespace gpuasm::emulator

NB_MODULE(_machine, module) {
  using namespace gpuasm::emulator;
  nb::class_<Fault>(module, "Fault")
      .def_ro("cause", &Fault::cause)
      .def_ro("detail", &Fault::detail)
      .def_ro("space", &Fault::space)
      .def_ro("size", &Fault::size)
      .def_ro("writes", &Fault::writes)
      .def_ro("other_address", &Fault::other_address)
      .def_ro("other_thread", &Fault::other_thread)
      .def_ro("other_writes", &Fault::other_writes)
      .def_ro("address", &Fault::address)
      .def_ro("block", &Fault::block)
      .def_ro("thread", &Fault::thread);
  module.def("primitives", [] {
    std::vector<std::string> names;
    for (const Primitive& primitive : primitives()) names.push_back(primitive.name);
    return names;
  });
  module.def("add_layout", add_layout);
  module.def("run", run_from_python);
}
