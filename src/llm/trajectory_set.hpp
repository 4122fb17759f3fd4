// Trajectories that are read one at a time: a run folder's, or the episodes of a server.
#pragma once

#include <functional>

#include "llm/trajectory.hpp"

namespace kettlecorn::llm {

struct TrajectorySet {
  std::vector<SampleName> names;                      // in order; those with one level and problem have one task
  std::function<Trajectory(const SampleName&)> read;  // thread-safe
  bool finished = true;
};

// Empty if the folder has none.
TrajectorySet trajectories_in(const std::filesystem::path& folder);

}  // namespace kettlecorn::llm
