#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "util/fields.hpp"
#include "util/names.hpp"

namespace kettlecorn {

enum class Bottleneck : uint8_t {
  // Nothing is known that would make it much faster.
  Memory,
  Compute,
  Launch,
  Unknown,
  // Each of these has a remedy.
  Uncoalesced,
  Spills,
  NoTensorCores,
  Rereads,
  FewPrograms,
  SmallPrograms,
  ManyLaunches,
  Unfused,
  PyTorch,
};
inline constexpr auto kBottlenecks =
    names_of<Bottleneck>("memory", "compute", "launch", "unknown", "uncoalesced", "spills", "no_tensor_cores",
                         "rereads", "few_programs", "small_programs", "many_launches", "unfused", "pytorch");
constexpr auto& enum_names(Bottleneck) { return kBottlenecks; }

// All launches of one kernel, or all calls of one PyTorch operator, in one call of a candidate. See docs/timing.md.
struct KernelProfile {
  std::string name;
  int line = 0;
  int64_t launches = 0;
  double programs = 0;
  std::optional<double> milliseconds;  // measured, so only on a GPU; likewise the next two
  std::optional<double> time_share;
  std::optional<double> roofline_share;
  double bytes = 0;  // that its programs ask for
  double least_bytes = 0;
  double wasted_bytes = 0;
  double operations = 0;  // of its products
  double tensor_core_operations = 0;
  std::optional<int> registers;  // of a thread
  std::optional<int> spilled_bytes;
  std::optional<int> shared_memory;
  std::optional<double> occupancy;
  Bottleneck limit = Bottleneck::Unknown;
  std::string sentence;
  KC_FIELDS(name, line, launches, programs, milliseconds, time_share, roofline_share, bytes, least_bytes, wasted_bytes,
            operations, tensor_core_operations, registers, spilled_bytes, shared_memory, occupancy, limit, sentence)

  bool has_remedy() const { return limit >= Bottleneck::Uncoalesced; }
};

}  // namespace kettlecorn
