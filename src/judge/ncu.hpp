// Nsight Compute's hardware counters, for the kernels that the executor cannot count.
#pragma once

#include <map>

#include "judge/counts.hpp"

namespace kettlecorn {

struct ProfiledLaunch {
  std::string name;
  std::map<std::string, double> metrics;
  KC_FIELDS(name, metrics)
};

std::vector<std::string> ncu_metrics();

// Puts these launches in the place of those that are not counted. `products` are the reference's operations.
void use_counters(CountedCall& call, const std::vector<ProfiledLaunch>& profiled, double products);

}  // namespace kettlecorn
