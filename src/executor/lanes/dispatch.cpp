#include "executor/lanes/dispatch.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "executor/errors.hpp"

namespace kettlecorn::executor {

std::vector<const Routines*> available_routines() {
  std::vector<const Routines*> available{&portable_routines()};
#ifdef KC_X86_VECTORS
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return available;
  available.push_back(&avx2_routines());
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    available.push_back(&avx512_routines());
  }
#endif
  return available;
}

const Routines& default_routines() {
  const std::vector<const Routines*> available = available_routines();
  const char* wanted = std::getenv("KETTLECORN_VECTORS");
  if (wanted == nullptr || *wanted == '\0') return *available.back();
  std::string names;
  for (const Routines* routines : available) {
    if (std::string_view(wanted) == routines->name) return *routines;
    names.append(names.empty() ? "" : ", ").append(routines->name);
  }
  throw InvalidKernel("KETTLECORN_VECTORS is '" + std::string(wanted) + "', but this processor offers: " + names);
}

LaneFunction find_lanes(const Routines& routines, std::string_view name, int out_width,
                        std::span<const int> in_widths) {
  for (const LaneTable& table : {routines.integer, routines.real, routines.conversion, scalar_library()}) {
    for (const LaneEntry& entry : std::span(table.entries, table.size)) {
      if (entry.out_width == out_width && std::ranges::equal(std::span(entry.in_widths, entry.arity), in_widths) &&
          name == entry.name) {
        return entry.run;
      }
    }
  }
  return nullptr;
}

}  // namespace kettlecorn::executor
