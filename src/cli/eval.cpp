// The commands that judge many things at once: eval, audit and tasks.
#include "cli/commands.hpp"
#include "cli/outcomes.hpp"
#include "cli/prompt_settings.hpp"
#include "cli/row_flags.hpp"
#include "cli/selection_flags.hpp"
#include "cli/shard_flags.hpp"
#include "cli/unused_flags.hpp"
#include "cluster/merge.hpp"
#include "eval/audit.hpp"
#include "eval/evaluate.hpp"
#include "eval/list_tasks.hpp"
#include "util/error.hpp"

namespace kettlecorn {
namespace {

int run_eval(EvalOptions& options, Role role, bool json) {
  if (role.ray) {
    role.ray->kind = RunKind::Eval;
    role.ray->inputs = {options.tasks, options.answers.empty() ? options.run.folder : options.answers};
    const MergeOptions merge = {.run = options.run, .compare = options.compare, .prune = options.prune};
    EvalReport report;
    run_on_ray(*role.ray, [&](const Parts& parts, Run& run) { report = merge_evals(parts, run.store(), merge); });
    return show_eval(report, json);
  }
  if (role.node) options.compare.clear();
  if (role.shard && !options.compare.empty()) throw UserError("a shard has no scores: give --compare to merge");
  options.shard = role.shard;
  // All shards read their answers from the one run folder, so each keeps its store in a folder of its own below it.
  if (role.shard) options.shard_folder = options.run.folder / kShardsFolder / role.shard->name();
  if (role.node) options.shard_folder = role.node->folder;
  const EvalReport report = evaluate(options);
  return role.node ? 0 : show_eval(report, json);
}

int run_audit(AuditOptions& options, Role role) {
  int64_t unjudged = 0;
  if (role.ray) {
    role.ray->kind = RunKind::Audit;
    role.ray->inputs = {options.rows.dataset};
    const MergeOptions merge = {.prune = options.prune, .json = options.json};
    run_on_ray(*role.ray, [&](const Parts& parts, Run& run) { unjudged = merge_audits(parts, run.store(), merge); });
    return exit_status(unjudged, "row");
  }
  if (role.node) options.run.folder = role.node->folder;
  if (role.node) options.prune = true;  // the merge keeps the verdicts
  options.rows.shard = role.shard;
  unjudged = audit_dataset(options);
  return role.node ? 0 : exit_status(unjudged, "row");
}

}  // namespace

std::function<int()> declare_eval(Arguments& arguments) {
  const auto flags = std::make_shared<RunFlags>();
  const auto subset = std::make_shared<SelectionFlags>();
  const auto shards = std::make_shared<ShardFlags>();
  const auto options = std::make_shared<EvalOptions>();
  arguments.add("--tasks", options->tasks, kSetHelp).required().placeholder("SET");
  arguments.add("--answers", options->answers, "Take the answers from this JSON Lines file, solution's JSON or folder")
      .placeholder("FILE");
  arguments.add("--field", options->field, "The field of --answers that holds the reply, if several could")
      .placeholder("NAME");
  subset->declare(arguments);
  arguments.add("-k,--pass-at", options->ks, "The values of k for pass@k").range(1, 1e6).placeholder("K,...");
  arguments.choice("--protocol", options->protocol, kProtocols, "kernelbench also scores by that harness's own checks");
  arguments.add("--compare", options->compare, "Set the results of another run beside these").placeholder("DIR");
  arguments.flag("--prune", options->prune, "Remove the folder's verdicts on answers that this command does not take");
  flags->declare(arguments, "Holds the answers, as KernelBench names them, and gets the results", true).required();
  flags->common.declare_profile(arguments);
  shards->declare(arguments);
  return [=] {
    if (!options->field.empty() && options->answers.empty()) throw UserError("--field needs --answers");
    CommonOptions& common = flags->common;
    if (is_folder(options->answers)) common.given.refuse({"--field"}, "on a folder of answers");
    options->selection = subset->selection();
    check_task_flags(common.given, [&] { return kinds_in(options->tasks, options->selection, common); });
    adopt_prompt_settings(options->answers.empty() ? flags->folder : options->answers, common);
    options->run = flags->options();
    const Role role = shards->role(options->run);
    return run_eval(*options, role, flags->common.json);
  };
}

std::function<int()> declare_audit(Arguments& arguments) {
  const auto flags = std::make_shared<RunFlags>();
  const auto shards = std::make_shared<ShardFlags>();
  const auto options = std::make_shared<AuditOptions>();
  declare_rows(arguments, options->rows, "A Parquet file or folder of KernelBook's or ours");
  arguments.flag("--prune", options->prune, "Remove the folder's verdicts on rows that this command does not take");
  flags->declare(arguments, "Write audit.jsonl here, and keep the verdicts so that the same command resumes", true);
  exclude_multi_rank_flags(arguments);
  shards->declare(arguments);
  return [=] {
    if (options->prune && flags->folder.empty()) throw UserError("--prune needs --run-dir");
    options->run = flags->options();
    options->json = flags->common.json;
    options->rows.mode_given = flags->common.given.has("--mode");
    const Role role = shards->role(options->run);
    return run_audit(*options, role);
  };
}

std::function<int()> declare_tasks(Arguments& arguments) {
  const auto flags = std::make_shared<RunFlags>();
  const auto subset = std::make_shared<SelectionFlags>();
  const auto options = std::make_shared<ListOptions>();
  arguments.add("set", options->tasks, kSetHelp).required().placeholder("SET");
  subset->declare(arguments);
  arguments.flag("--no-check", options->check, "Only list the tasks, without running them", false);
  FlagNames for_checking = arguments.flags_declared_by(
      [&] { flags->declare(arguments, "Keep the findings here, so that the same command resumes", false); });
  std::erase_if(for_checking, [](const auto& name) { return name == "--json" || name == "--allow-weak-sandbox"; });
  return [=] {
    const CommonOptions& common = flags->common;
    options->selection = subset->selection();
    if (options->check) {
      check_task_flags(common.given, [&] { return kinds_in(options->tasks, options->selection, common); });
      common.given.remark(
          {"--rules", "--allow-lower-precision", "--target-check", "--executor-seconds", "--gpu-timeout"},
          "here, since no answer is judged");
    } else {
      common.given.remark(for_checking, "with --no-check");
    }
    options->run = flags->options();
    options->json = flags->common.json;
    list_tasks(*options);
    return 0;
  };
}

}  // namespace kettlecorn
