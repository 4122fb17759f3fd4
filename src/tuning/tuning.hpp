// Picks each kernel's launch by measuring whole candidates that differ only in their launches.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kettlecorn {

inline constexpr std::size_t kMostLaunches = 6;

// Which of its launches each kernel gets. One that has fewer gets its first.
struct LaunchPicks {
  std::size_t usual = 0;
  std::map<std::string, std::size_t> by_kernel;

  std::size_t of(const std::string& kernel) const { return by_kernel.contains(kernel) ? by_kernel.at(kernel) : usual; }
};

// Milliseconds in one call, by the kernel's name. Empty if the candidate could not be run.
using KernelTimes = std::map<std::string, double>;

// Gives the times of each of these candidates. The first is the one that would be written without measuring.
using Measure = std::function<std::vector<KernelTimes>(const std::vector<std::string>& candidates)>;

// The candidate in which every kernel has its quickest launch. `write` gives nothing for picks that cannot be launched.
std::string tuned_candidate(const std::function<std::optional<std::string>(const LaunchPicks&)>& write,
                            const Measure& measure);

}  // namespace kettlecorn
