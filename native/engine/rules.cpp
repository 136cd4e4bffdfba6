#include "engine/rules.hpp"

#include "amd/legality.hpp"

namespace gpuasm {

std::unique_ptr<Rules> make_rules(const Table& table) {
  return table.syntax.rules == "amd" ? amd::make_legality(table) : nullptr;
}

}  // namespace gpuasm
