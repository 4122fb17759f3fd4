#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/run_flags.hpp"
#include "cli/tracing_flags.hpp"
#include "dataset/fingerprints.hpp"
#include "dataset/row_filter.hpp"

namespace kettlecorn {

std::function<int()> declare_fingerprint(Arguments& arguments) {
  const auto set = std::make_shared<fs::path>();
  const auto flags = std::make_shared<RunFlags>();
  CommonOptions& common = flags->common;
  common.judge.device = Device::Cpu;  // nothing is judged
  arguments.add("set", *set, "A checkout of KernelBench").required().placeholder("SET");
  declare_tracing(arguments, common);
  return [=] {
    const RunOptions options = flags->options();
    const std::vector<Task> tasks = load_task_set(*set, options.workers);
    Run run(options);
    Parser parser(options.workers);
    RowFilter filter(run, options, parser, tasks, true);
    fmt::print("# Printed by `kettlecorn fingerprint`, with torch {}.\n", run.jobs().versions().torch);
    for (const Task& task : tasks)
      fmt::print("{}", fingerprint_line({task.level, task.problem, filter.benchmark_signature(task)}));
    return 0;
  };
}

}  // namespace kettlecorn
