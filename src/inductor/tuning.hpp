// Picks each kernel's launch by measuring whole candidates that differ only in their launches.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "inductor/launch.hpp"

namespace kettlecorn::inductor {

// Milliseconds in one call, by the kernel's name. Empty if the candidate could not be run.
using KernelTimes = std::map<std::string, double>;

// Gives the times of each of these candidates. The first is the one that would be written without measuring.
using Measure = std::function<std::vector<KernelTimes>(const std::vector<std::string>& candidates)>;

// The candidate in which every kernel has its quickest launch. `write` may throw CannotEmit.
std::string tuned_candidate(const std::function<std::string(const LaunchPicks&)>& write, const Measure& measure);

}  // namespace kettlecorn::inductor
