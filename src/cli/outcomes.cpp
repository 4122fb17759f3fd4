#include "cli/outcomes.hpp"

#include <fmt/core.h>

#include "dataset/summary.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/units.hpp"

namespace kettlecorn {

int show_build(const std::string& totals, const fs::path& folder, bool json) {
  if (json) {
    fmt::print("{}", read_file(summary_file(folder)));
  } else {
    fmt::print("{}wrote {}\n", totals, (folder / "datasets/dataset.parquet").string());
  }
  return 0;
}

int show_eval(const EvalReport& report, bool json) {
  fmt::print("{}", json ? report.json : report.text);
  return exit_status(report.internal_errors, "answer");
}

int show_trajectories(const trajectories::Report& report, bool json) {
  fmt::print("{}", json ? report.json : printable(report.text, true));
  std::fflush(stdout);
  if (report.is_empty && report.internal_errors == 0)
    throw UserError(
        "no row gave a trajectory; only pairs that the kernel writer made can, and only if they are correct here");
  return exit_status(report.internal_errors, "row");
}

int exit_status(int64_t unjudged, const char* noun) {
  if (unjudged == 0) return 0;
  throw InternalError(
      fmt::format("an internal error left {} unjudged; the same command tries again", format_count(unjudged, noun)));
}

}  // namespace kettlecorn
