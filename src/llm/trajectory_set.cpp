#include "llm/trajectory_set.hpp"

#include "util/files.hpp"
#include "util/json.hpp"

namespace kettlecorn::llm {
namespace {

// A run that is killed leaves no summary, and one that is stopped counts fewer outcomes than samples.
bool has_finished(const fs::path& folder) {
  for (const char* name : {"generate_summary.kettlecorn.json", "generate_summary.json"}) {
    if (!fs::exists(folder / name)) continue;
    const Json summary = parse_json(read_file(folder / name)).value_or(Json());
    if (!summary.is_object() || !summary.contains("outcomes")) continue;
    int64_t sampled = 0;
    for (const auto& [outcome, count] : summary.at("outcomes").items())
      sampled += outcome == "failed" ? 0 : count.get<int64_t>();
    return summary.value("samples", Json()) == sampled;
  }
  return false;
}

}  // namespace

TrajectorySet trajectories_in(const fs::path& folder) {
  TrajectorySet set = {list_trajectories(folder),
                       [folder](const SampleName& name) { return read_trajectory(folder, name); }};
  set.finished = set.names.empty() || has_finished(folder);
  return set;
}

}  // namespace kettlecorn::llm
