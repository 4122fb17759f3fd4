// Prints the result of a build, an eval or an audit, whether it ran here or was merged. Each returns the exit status.
#pragma once

#include "eval/evaluate.hpp"

namespace kettlecorn {

int show_build(const std::string& totals, const fs::path& folder, bool json);
int show_eval(const EvalReport& report, bool json);
// Throws an InternalError unless every `noun` was judged.
int exit_status(int64_t unjudged, const char* noun);

}  // namespace kettlecorn
