#include "build/build.hpp"
#include "build/generator.hpp"

#include "cli/commands.hpp"
#include "cli/outcomes.hpp"
#include "cli/shard_flags.hpp"
#include "cli/unused_flags.hpp"
#include "cluster/merge.hpp"

namespace kettlecorn {

std::function<int()> declare_build(Arguments& arguments) {
  const auto flags = std::make_shared<RunFlags>();
  const auto shards = std::make_shared<ShardFlags>();
  const auto options = std::make_shared<BuildOptions>();
  arguments
      .add(
          "sources", options->sources,
          "A folder, a .py file, a zip or tar archive, a git URL, gh:OWNER/REPO[@REF], pypi:NAME[==VERSION], a Parquet "
          "file of tasks such as KernelBook's, or a .txt or .json list of these")
      .placeholder("SOURCE");
  arguments.add("--synthetic-data-dir", options->synthetic_folder, "A folder of ready-made tasks, one .py each")
      .placeholder("DIR");
  arguments
      .add("--exclude-tasks", options->benchmark,
           "Besides KernelBench, drop whatever matches a task of this set: a folder of tasks or a Parquet file")
      .placeholder("SET");
  arguments.flag("--keep-benchmarks", options->keep_benchmarks, "Keep what matches a task of KernelBench");
  arguments.add("--limit", options->limit, "Take only the first N classes; 0 takes all")
      .range(0, 1e15)
      .placeholder("N");
  arguments.flag("--functions", options->functions, "Also mine plain functions on tensors; they are counted apart");
  arguments.flag("--fetch-packages", options->fetch_packages,
                 "Take code from missing pure-Python packages that a source declares; none is installed");
  arguments.flag("--prune", options->prune,
                 "Remove the folder's rows that this command does not name, or cannot read or run");
  arguments.add_choice("--generator", generator_choices(), 0,
                       "What writes the kernels; auto tries the kernel writer, then Inductor, then a partial pair",
                       [options](size_t index) { options->generator = generator_choices()[index]; });
  arguments.add_choice("--size", {"small", "large"}, 0, "Small verifies quickly; large has the sizes of a real model",
                       [options](size_t index) { options->is_large = index == 1; });
  flags->common.precisions = &options->precisions;
  arguments.flag("--tune", options->tune, "On a GPU, choose launches by measuring, and time each pair");
  flags->declare(arguments, "Where the dataset and the store go; the same command again resumes", false).required();
  exclude_multi_rank_flags(arguments);
  shards->declare(arguments);
  return [=] {
    options->run = flags->options();
    options->run.judge.shrinks_further = options->is_large;
    Role role = shards->role(options->run);
    options->shard = role.shard;
    if (role.node) {
      options->run.folder = role.node->folder;
      options->benchmark.clear();
      options->store_only = true;
      build_dataset(*options, std::move(role.node->sources));
      return 0;
    }
    std::string totals;
    if (role.ray) {
      role.ray->sources = list_sources(*options);
      const MergeOptions merge = {.run = options->run,
                                  .benchmark = options->benchmark,
                                  .keep_benchmarks = options->keep_benchmarks,
                                  .prune = options->prune};
      if (!merge.benchmark.empty()) load_task_set(merge.benchmark, merge.run.workers);  // or it would fail at the end
      run_on_ray(*role.ray, [&](const Parts& parts, Run& run) { totals = merge_builds(parts, run, merge); });
    } else {
      totals = build_dataset(*options, list_sources(*options));
    }
    return show_build(totals, flags->folder, flags->common.json);
  };
}

}  // namespace kettlecorn
