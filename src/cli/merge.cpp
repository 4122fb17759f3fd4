#include "cluster/merge.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/outcomes.hpp"
#include "cli/run_flags.hpp"
#include "cli/tracing_flags.hpp"
#include "util/error.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

// Merging again would not help, since it judges nothing.
int check_judged(int64_t unjudged, const char* noun) {
  if (unjudged == 0) return 0;
  throw InternalError(fmt::format("an internal error left {} unjudged; run the shards again, and then merge",
                                  format_count(unjudged, noun)));
}

int merge(const std::vector<std::string>& folders, RunFlags& flags, MergeOptions& options) {
  const Parts parts = find_parts({folders.begin(), folders.end()}, options.partial);
  if (flags.folder.empty() && folders.size() > 1) throw UserError("give --run-dir, for the merged run");
  if (flags.folder.empty()) flags.folder = folders.front();
  for (const std::vector<Part>& run : parts.runs) {
    for (const Part& part : run) {
      if (std::error_code ignored; !fs::equivalent(part.folder, flags.folder, ignored)) continue;
      throw UserError(part.folder.string() + " is one of the parts: give the merged run a --run-dir of its own");
    }
  }
  if (parts.kind != RunKind::Build && (!options.benchmark.empty() || options.keep_benchmarks))
    throw UserError("--exclude-tasks and --keep-benchmarks are only for builds");
  if (parts.kind != RunKind::Eval && !options.compare.empty()) throw UserError("--compare is only for evals");

  flags.common.judge.device = Device::Cpu;  // nothing is judged
  options.run = flags.options();
  options.json = flags.common.json;
  Run run(options.run);
  if (parts.kind == RunKind::Eval) {
    EvalReport report = merge_evals(parts, run.store(), options);
    const int64_t unjudged = std::exchange(report.internal_errors, 0);
    show_eval(report, options.json);
    return check_judged(unjudged, "answer");
  }
  if (parts.kind == RunKind::Trajectories) {
    trajectories::Report report = merge_trajectories(parts, run.store());
    const int64_t undone = std::exchange(report.internal_errors, 0);
    report.is_empty &= undone == 0;
    show_trajectories(report, options.json);
    return check_judged(undone, "row");
  }
  if (parts.kind == RunKind::Audit) return check_judged(merge_audits(parts, run.store(), options), "row");
  return show_build(merge_builds(parts, run, options), flags.folder, options.json);
}

}  // namespace

std::function<int()> declare_merge(Arguments& arguments) {
  const auto folders = std::make_shared<std::vector<std::string>>();
  const auto flags = std::make_shared<RunFlags>();
  const auto options = std::make_shared<MergeOptions>();
  CommonOptions& common = flags->common;
  arguments.add("folders", *folders, "The shards' run folders, or the folder that holds them; or whole builds")
      .required()
      .placeholder("DIR");
  arguments.add("-o,--run-dir", flags->folder, "Where the merged run goes; by default the folder that holds the shards")
      .placeholder("DIR");
  arguments.add("--exclude-tasks", options->benchmark, "Besides KernelBench, drop whatever matches a task of this set")
      .placeholder("SET");
  arguments.flag("--keep-benchmarks", options->keep_benchmarks, "Keep what matches a task of KernelBench");
  arguments.add("--compare", options->compare, "Set the results of another eval beside these").placeholder("DIR");
  arguments.flag("--partial", options->partial, "Join a build's shards even if some are missing or unfinished");
  arguments.flag("--prune", options->prune, "Remove the rows or verdicts in --run-dir that the parts lack");
  declare_tracing(arguments, common);
  arguments.flag("--json", common.json, "Print results as JSON");
  return [=] { return merge(*folders, *flags, *options); };
}

}  // namespace kettlecorn
