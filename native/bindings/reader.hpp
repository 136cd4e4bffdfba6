// The class Reader of gpuasm.isa._engine, which turns an instruction's records into Python's objects.
#pragma once

#include <nanobind/nanobind.h>

namespace gpuasm {

void bind_reader(nanobind::module_& module);

}  // namespace gpuasm
