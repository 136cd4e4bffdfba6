// The Python module gpuasm.isa._scans. Its stub, _scans.pyi, documents it.
#include <nanobind/nanobind.h>

#include <algorithm>
#include <bitset>

#include "bindings/python.hpp"

namespace nb = nanobind;

namespace gpuasm {
namespace {

using Key = uint16_t;

// Calls `visit` with the index and the key of each whole item.
template <class Visit>
void for_each_key(nb::handle object, size_t stride, Visit visit) {
  if (stride < sizeof(Key)) throw nb::value_error("an item is too short for a key");
  Buffer items(object, 0);
  for (size_t index = 0, count = items.size() / stride; index < count; ++index) {
    Key key;
    std::memcpy(&key, items.bytes() + index * stride, sizeof key);
    visit(index, key);
  }
}

nb::list find(nb::handle items, size_t stride, const nb::bytes& wanted, size_t scale) {
  const size_t mask = wanted.size() - 1;
  if (!wanted.size() || wanted.size() & mask)
    throw nb::value_error("the table's size must be a power of two");
  const char* is_wanted = wanted.c_str();
  nb::list found;
  for_each_key(items, stride, [&](size_t index, Key key) {
    if (is_wanted[key & mask]) found.append(index * scale);
  });
  return found;
}

nb::list distinct(nb::handle items, size_t stride) {
  std::bitset<1 << 16> is_seen;
  nb::list found;
  for_each_key(items, stride, [&](size_t, Key key) {
    if (is_seen[key]) return;
    is_seen[key] = true;
    found.append(int16_t(key));
  });
  return found;
}

nb::list inside_items(nb::handle offset_array, int64_t start, const nb::list& places) {
  Buffer buffer(offset_array, 0);
  auto* first = reinterpret_cast<const uint32_t*>(buffer.bytes());
  auto* end = first + buffer.size() / sizeof(uint32_t);
  nb::list found;
  for (nb::handle place : places) {
    int64_t number;
    if (first == end || !nb::try_cast(place, number) || number < start) continue;
    const uint64_t offset = uint64_t(number) - start;
    if (offset < end[-1] && !std::binary_search(first, end, offset)) found.append(place);
  }
  return found;
}

nb::dict holders(nb::handle object, size_t stride, size_t place) {
  if (place + sizeof(uint32_t) > stride) throw nb::value_error("an item is too short for a number");
  Buffer items(object, 0);
  nb::dict found;
  for (size_t offset = 0; offset + stride <= items.size(); offset += stride) {
    uint32_t number;
    std::memcpy(&number, items.bytes() + offset + place, sizeof number);
    if (!number || number > items.size() || number % stride) continue;
    nb::int_ key(number);
    if (!found.contains(key)) found[key] = nb::list();
    nb::borrow<nb::list>(found[key]).append(offset);
  }
  return found;
}

nb::list attributes(const nb::bytes& data, nb::type_object cls) {
  constexpr size_t kHeader = 4, kSized = 4;
  auto* bytes = static_cast<const uint8_t*>(data.data());
  nb::list found;
  for (size_t at = 0; at + kHeader <= data.size();) {
    size_t format = bytes[at], value = bytes[at + 2] | bytes[at + 3] << 8;
    size_t start = at + kHeader, end = format == kSized ? start + value : start;
    if (!format || format > kSized || end > data.size()) break;
    found.append(named_tuple(cls, format, bytes[at + 1], value, nb::bytes(bytes + start, end - start)));
    at = end;
  }
  return found;
}

}  // namespace
}  // namespace gpuasm

NB_MODULE(_scans, module) {
  using namespace nb::literals;
  module.def("find", gpuasm::find, "items"_a, "stride"_a, "wanted"_a, "scale"_a = 1);
  module.def("distinct", gpuasm::distinct);
  module.def("holders", gpuasm::holders);
  module.def("attributes", gpuasm::attributes);
  module.def("inside_items", gpuasm::inside_items);
}
