// Reads the records of src/gpuasm/program/patterns.py and analysis.py. All of these need the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include "program/spacing.hpp"

namespace gpuasm::flow {

struct Rules : QueueRules {
  std::vector<Spacing> spacings;
  std::vector<std::string> fillers;  // by queue, the bytes of a wait for it
};

void read_vocabulary(nanobind::handle object, Vocabulary& vocabulary);
Rules read_rules(nanobind::handle object);
Request read_request(nanobind::handle object);
Routine read_routine(nanobind::handle object, std::string_view code);

}  // namespace gpuasm::flow
