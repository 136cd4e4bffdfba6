#include "engine/json.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings/classes.hpp"
#include "bindings/python.hpp"

namespace nb = nanobind;

namespace gpuasm {
namespace {

// Small enough to stay in the processor's cache until it is written.
constexpr size_t kPieceSize = 100 << 10;

void construct(JsonWriter* writer, const Engine& engine, nb::int_ scheduling, nb::callable shape_of,
               nb::callable control_of) {
  using Names = std::vector<std::string>;
  auto shape = [shape_of](std::string_view code) {
    nb::object answer = shape_of(nb::bytes(code.data(), code.size()));
    return JsonWriter::Shape{nb::cast<std::string>(answer[0]), nb::cast<Names>(answer[1]),
                             nb::cast<Names>(answer[2])};
  };
  auto control = [control_of](std::string_view code) {
    return nb::cast<std::string>(control_of(nb::bytes(code.data(), code.size())));
  };
  new (writer) JsonWriter(engine, as_bits(scheduling), shape, control);
}

nb::tuple write(JsonWriter& writer, nb::handle object, int64_t address, size_t offset,
                std::string_view head) {
  Buffer code(object, address);
  thread_local std::string out;
  out.clear();
  offset = writer.write(code.view(), address, offset, head, kPieceSize, out);
  return nb::make_tuple(nb::bytes(out.data(), out.size()), offset);
}

}  // namespace

void bind_json_writer(nb::module_& module) {
  nb::class_<JsonWriter>(module, "JsonWriter").def("__init__", construct).def("write", write);
}

}  // namespace gpuasm
