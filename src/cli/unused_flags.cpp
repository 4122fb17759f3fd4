#include "cli/unused_flags.hpp"

#include "worker/gpus.hpp"

namespace kettlecorn {
namespace {

// With --ray it is the nodes' devices that count, and they are not known yet.
bool surely_uses_gpu(const CommonOptions& options) {
  return options.judge.device == Device::Cuda || (!options.given.has("--ray") && may_use_gpu(options));
}

}  // namespace

void TaskKinds::add(const Task& task) {
  (task.is_multi_rank() ? multi_rank : single_rank) = true;
  only_definitions &= task.definition() != nullptr;
}

TaskKinds kinds_in(const std::filesystem::path& set, const Selection& selection, const CommonOptions& options) {
  TaskKinds kinds;
  for (const Task& task : load_task_set(set, options.worker_settings())) {
    if (selection.has(task)) kinds.add(task);
  }
  return kinds;
}

bool may_use_gpu(const CommonOptions& options) {
  if (options.judge.device != Device::Auto) return options.judge.device == Device::Cuda;
  return options.given.has("--ray") || !find_gpus().empty();
}

void check_device_flags(const CommonOptions& options) {
  const GivenFlags& given = options.given;
  if (given.has("--no-timing")) given.refuse({"--baseline"}, "with --no-timing");
  const FlagNames for_gpu = {"--baseline", "--executor-seconds", "--gpu-timeout"};
  if (given.has_any(for_gpu) && !may_use_gpu(options)) given.remark(for_gpu, "without a GPU");
  if (given.has("--target-check") && surely_uses_gpu(options))
    given.remark({"--target-check"}, "on a GPU, where kernels are compiled for that GPU");
}

void check_task_flags(const GivenFlags& given, const std::function<TaskKinds()>& find_kinds) {
  const FlagNames for_modules = {"--mode", "--backward", "--entry-point"};
  if (!given.has_any(kMultiRankFlags) && !given.has_any(for_modules) &&
      !given.has_any({"--executor-seconds", "--precision"}))
    return;
  const TaskKinds kinds = find_kinds();
  if (kinds.single_rank && kinds.only_definitions)
    given.refuse({"--precision"}, "on a definition, which states its own types");
  if (kinds.single_rank == kinds.multi_rank) return;
  if (kinds.single_rank) return given.refuse(kMultiRankFlags, "here, since no task is a multi-rank one");
  given.refuse(for_modules, "on a multi-rank task, which has no module");
  given.remark({"--executor-seconds"}, "on a multi-rank task");
}

void exclude_multi_rank_flags(Arguments& arguments) {
  arguments.exclude(kMultiRankFlags, "here, since this command takes no multi-rank task");
}

}  // namespace kettlecorn
