#include "trajectories/trajectories.hpp"

#include "cli/commands.hpp"
#include "cli/outcomes.hpp"
#include "cli/row_flags.hpp"
#include "cli/shard_flags.hpp"
#include "cli/unused_flags.hpp"
#include "cluster/merge.hpp"

namespace kettlecorn {
namespace {

int run_trajectories(trajectories::Options& options, Role role, bool json) {
  if (role.ray) {
    role.ray->kind = RunKind::Trajectories;
    role.ray->inputs = {options.rows.dataset};
    trajectories::Report report;
    run_on_ray(*role.ray, [&](const Parts& parts, Run& run) { report = merge_trajectories(parts, run.store()); });
    return show_trajectories(report, json);
  }
  if (role.node) options.run.folder = role.node->folder;
  options.rows.shard = role.shard;
  trajectories::Report report = trajectories::make_trajectories(options);
  if (role.shard) report.is_empty = false;  // Other shards may have some.
  return role.node ? 0 : show_trajectories(report, json);
}

}  // namespace

std::function<int()> declare_trajectories(Arguments& arguments) {
  const auto flags = std::make_shared<RunFlags>();
  const auto shards = std::make_shared<ShardFlags>();
  const auto options = std::make_shared<trajectories::Options>();
  declare_rows(arguments, options->rows, "A dataset that build wrote, or its run folder");
  arguments
      .choice("--kind", options->kind, trajectories::kKinds,
              "Mend mistakes, or make a plain answer faster step by step")
      .required();
  arguments.add("-k,--samples", options->samples, "The repairs for each pair, each with other mistakes")
      .range(1, 1000)
      .placeholder("K");
  flags->common.judge.rules = Rules::Strict;
  flags->declare(arguments, "Gets the trajectories and their last answers, as from generate", true).required();
  exclude_multi_rank_flags(arguments);
  arguments.exclude({"--precision", "--mode", "--backward", "--allow-lower-precision"},
                    "here, since each row says what it was made for");
  shards->declare(arguments);
  return [=] {
    if (options->kind == trajectories::Kind::Optimise)
      flags->common.given.refuse({"--samples"}, "with --kind optimise, since a pair has one ladder");
    options->run = flags->options();
    const Role role = shards->role(options->run);
    return run_trajectories(*options, role, flags->common.json);
  };
}

}  // namespace kettlecorn
