// Conversions between Python's objects and the engine's.
#pragma once

#include <nanobind/nanobind.h>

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

// For text that quotes a user's line, which may have been cut inside a character.
inline nanobind::str as_text(std::string_view text) {
  return nanobind::steal<nanobind::str>(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
}

inline nanobind::int_ as_int(const Bits& bits) {
  if (!bits.limb[1] && !bits.limb[2]) return nanobind::int_(bits.limb[0]);
  char digits[kWordBits / 4 + 1] = {};
  for (int i = 0; i < kWordBits / 4; ++i) digits[i] = "0123456789abcdef"[bits.get(kWordBits - 4 - 4 * i, 4)];
  return nanobind::steal<nanobind::int_>(PyLong_FromString(digits, nullptr, 16));
}

inline Bits as_bits(const nanobind::int_& number) {
  Bits bits;
  auto bytes = nanobind::cast<nanobind::bytes>(number.attr("to_bytes")(sizeof bits.limb, "little"));
  std::memcpy(bits.limb, bytes.data(), sizeof bits.limb);
  return bits;
}

}  // namespace gpuasm
