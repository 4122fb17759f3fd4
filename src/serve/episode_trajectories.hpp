// Stored episodes as trajectories, for `export` and `report`.
#pragma once

#include "llm/trajectory_set.hpp"

namespace kettlecorn::env {

// Nothing unless the path is a file of episodes, or a folder with some. Episodes with one prompt have one problem.
std::optional<llm::TrajectorySet> episodes_in(const std::filesystem::path& folder_or_file);

}  // namespace kettlecorn::env
