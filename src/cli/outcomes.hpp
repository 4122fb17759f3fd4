// Prints the result of a run, whether it ran here or was merged. Each returns the exit status.
#pragma once

#include "eval/evaluate.hpp"
#include "trajectories/output.hpp"

namespace kettlecorn {

int show_build(const std::string& totals, const fs::path& folder, bool json);
int show_eval(const EvalReport& report, bool json);
int show_trajectories(const trajectories::Report& report, bool json);
// Throws an InternalError unless every `noun` was judged.
int exit_status(int64_t unjudged, const char* noun);

}  // namespace kettlecorn
