#include "tuning/tuning.hpp"

#include <algorithm>

namespace kettlecorn {
namespace {

// A launch replaces the usual one only if it takes less than this share of its time. Smaller gains are mostly noise.
constexpr double kClearGain = 0.97;

}  // namespace

std::string tuned_candidate(const std::function<std::optional<std::string>(const LaunchPicks&)>& write,
                            const Measure& measure) {
  std::vector<std::string> candidates = {write({}).value()};
  std::vector<std::size_t> places = {0};
  for (std::size_t place = 1; place < kMostLaunches; ++place) {
    std::optional<std::string> candidate = write({.usual = place});
    if (!candidate || std::ranges::count(candidates, *candidate) > 0) continue;
    candidates.push_back(std::move(*candidate));
    places.push_back(place);
  }
  if (candidates.size() == 1) return candidates.front();

  const std::vector<KernelTimes> times = measure(candidates);
  LaunchPicks picks;
  for (const auto& [kernel, usual] : times.at(0)) {
    double best = kClearGain * usual;
    for (std::size_t i = 1; i < times.size(); ++i) {
      const auto found = times[i].find(kernel);
      if (found == times[i].end() || found->second >= best) continue;
      best = found->second;
      picks.by_kernel[kernel] = places.at(i);
    }
  }
  return write(picks).value();
}

}  // namespace kettlecorn
