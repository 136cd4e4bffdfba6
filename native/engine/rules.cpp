#include "engine/rules.hpp"

namespace gpuasm {

std::unique_ptr<Rules> make_rules(const Table&) { return nullptr; }

}  // namespace gpuasm
