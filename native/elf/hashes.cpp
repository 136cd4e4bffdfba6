// The Python module gpuasm.elf._hashes. A library's mangled names add up to megabytes.
#include <nanobind/nanobind.h>

#include <cstdint>
#include <string_view>

namespace {

uint32_t gnu(nanobind::bytes name) {
  uint32_t hash = 5381;
  for (uint8_t byte : std::string_view(name.c_str(), name.size())) hash = hash * 33 + byte;
  return hash;
}

uint32_t sysv(nanobind::bytes name) {
  uint32_t hash = 0;
  for (uint8_t byte : std::string_view(name.c_str(), name.size())) {
    hash = (hash << 4) + byte;
    hash = (hash ^ (hash >> 24 & 0xF0)) & 0x0FFFFFFF;
  }
  return hash;
}

}  // namespace

NB_MODULE(_hashes, module) {
  module.def("gnu", gnu);
  module.def("sysv", sysv);
}
