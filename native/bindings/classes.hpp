// The parts of gpuasm.isa._engine that have a file of their own.
#pragma once

#include <nanobind/nanobind.h>

namespace gpuasm {

void bind_reader(nanobind::module_& module);
void bind_trials(nanobind::module_& module);
void bind_patterns(nanobind::module_& module);
void bind_bulk(nanobind::module_& module);
void bind_json_writer(nanobind::module_& module);

}  // namespace gpuasm
