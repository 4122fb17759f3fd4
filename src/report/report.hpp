#pragma once

#include <string>

#include "llm/trajectory_set.hpp"
#include "run/verdict_log.hpp"

namespace kettlecorn {

// The folder's build, eval and audit, of those that it has.
std::vector<RunKind> runs_in(StoreSnapshot& store);

// The run to show: the one `asked` for, or else the folder's build, eval or audit, in that order. Throws a UserError
// if there is no such run.
RunKind choose_run(StoreSnapshot& store, std::string_view asked);

struct Report {
  std::string html;
  std::string contents;  // such as "a build of 12 classes"
  bool finished = false;
};

Report report_build(StoreSnapshot& store);
// An eval or an audit.
Report report_verdicts(StoreSnapshot& store, RunKind kind);
Report report_trajectories(const llm::TrajectorySet& set, const std::string& title, const Json& settings);

// The run folder's name.
std::string title_of(const StoreSnapshot& store);

}  // namespace kettlecorn
