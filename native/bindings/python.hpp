// Conversions between Python's objects and the engine's.
#pragma once

#include <nanobind/nanobind.h>

#include <cstring>
#include <string_view>
#include <vector>

#include "engine/bits.hpp"

namespace gpuasm {

// The contents of a bytes-like object that is code at `address`. Its offsets fit 32 bits, and its
// addresses 63.
class Buffer {
 public:
  Buffer(nanobind::handle object, int64_t address) {
    if (PyObject_GetBuffer(object.ptr(), &buffer_, PyBUF_SIMPLE)) throw nanobind::python_error();
    if (size() > UINT32_MAX || address > INT64_MAX - int64_t(size()) - 1) {
      PyBuffer_Release(&buffer_);
      throw nanobind::value_error("code must be under 4 GiB, and end below address 2**63");
    }
  }
  ~Buffer() { PyBuffer_Release(&buffer_); }
  Buffer(const Buffer&) = delete;

  const uint8_t* bytes() const { return static_cast<const uint8_t*>(buffer_.buf); }
  size_t size() const { return buffer_.len; }
  std::string_view view() const { return {static_cast<const char*>(buffer_.buf), size()}; }

 private:
  Py_buffer buffer_;
};

template <class T>
nanobind::bytes as_bytes(const std::vector<T>& items) {
  return nanobind::bytes(items.data(), items.size() * sizeof(T));
}

// An instance of the named tuple `cls`, far sooner than a call of the class would give it.
template <class... Fields>
nanobind::object named_tuple(nanobind::type_object cls, const Fields&... values) {
  auto* type = reinterpret_cast<PyTypeObject*>(cls.ptr());
  if (!PyType_IsSubtype(type, &PyTuple_Type)) throw nanobind::type_error("that is no named tuple");
  nanobind::object fields[] = {nanobind::cast(values)...};
  nanobind::object made = nanobind::steal(PyType_GenericAlloc(type, std::size(fields)));
  if (!made) throw nanobind::python_error();
  for (size_t i = 0; i < std::size(fields); ++i) PyTuple_SetItem(made.ptr(), i, fields[i].release().ptr());
  return made;
}

// For text that quotes a user's line, which may have been cut inside a character.
inline nanobind::str as_text(std::string_view text) {
  return nanobind::steal<nanobind::str>(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
}

// An unsigned number of any size, from its lowest byte up. Python's stable interface takes one only as text.
template <size_t kSize>
nanobind::int_ int_from_bytes(const void* start) {
  auto* bytes = static_cast<const uint8_t*>(start);
  size_t size = kSize;
  while (size && !bytes[size - 1]) --size;
  if (size <= sizeof(uint64_t)) {
    uint64_t small = 0;
    std::memcpy(&small, bytes, size);
    return nanobind::int_(small);
  }
  char digits[2 * kSize + 1];
  char* next = digits;
  while (size--) {
    *next++ = "0123456789abcdef"[bytes[size] >> 4];
    *next++ = "0123456789abcdef"[bytes[size] & 15];
  }
  *next = '\0';
  PyObject* number = PyLong_FromString(digits, nullptr, 16);
  return number ? nanobind::steal<nanobind::int_>(number) : throw nanobind::python_error();
}

inline nanobind::int_ as_int(const Bits& bits) { return int_from_bytes<sizeof bits.limb>(bits.limb); }

inline Bits as_bits(const nanobind::int_& number) {
  Bits bits;
  auto bytes = nanobind::cast<nanobind::bytes>(number.attr("to_bytes")(sizeof bits.limb, "little"));
  std::memcpy(bits.limb, bytes.data(), sizeof bits.limb);
  return bits;
}

}  // namespace gpuasm
