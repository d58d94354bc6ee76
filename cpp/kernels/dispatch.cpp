#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>
#include <xsimd/config/xsimd_cpuid.hpp>

#include "kernels/kernels.hpp"

namespace logitcore::kernels {

namespace baseline {
extern const Kernels table;
}
namespace avx2 {
extern const Kernels table;
}
namespace avx512 {
extern const Kernels table;
}

namespace {

std::vector<const Kernels*> list_supported_tables() {
  std::vector<const Kernels*> tables{&baseline::table};
#ifdef LOGITCORE_X86
  const auto cpu = xsimd::available_architectures();
  if (cpu.fma3_avx2) tables.push_back(&avx2::table);
  if (cpu.avx512bw && cpu.avx512dq && cpu.avx512cd) tables.push_back(&avx512::table);
#endif
  return tables;
}

const Kernels& select_table() {
  const auto tables = list_supported_tables();
  const char* variable = std::getenv("LOGITCORE_SIMD");
  const std::string requested_name = variable != nullptr ? variable : "";
  if (requested_name.empty()) return *tables.back();

  std::string names;
  for (const Kernels* table : tables) {
    if (requested_name == table->name) return *table;
    names += std::string(" ") + table->name;
  }
  throw std::invalid_argument("LOGITCORE_SIMD is '" + requested_name +
                              "', but this processor supports only:" + names);
}

}  // namespace

const Kernels& get_active_table() {
  static const Kernels& table = select_table();
  return table;
}

}  // namespace logitcore::kernels
