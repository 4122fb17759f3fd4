#include "build/task_sizes.hpp"

#include <fmt/format.h>

#include "build/stage_jobs.hpp"
#include "dataset/files.hpp"
#include "sizing/enlarge.hpp"
#include "sizing/task_text.hpp"
#include "sizing/workloads.hpp"
#include "spec/split.hpp"
#include "syntax/parser.hpp"
#include "util/hash.hpp"

namespace kettlecorn {
namespace {

Task rewritten(Parser& parser, const Task& task, const std::vector<Size>& sizes,
               const std::optional<std::vector<Workload>>& workloads) {
  const auto parsed = parser.parse(task.source());
  const auto* tree = std::get_if<syntax::Tree>(&parsed);
  return tree == nullptr ? task : task.with_source(sizing::with_globals(*tree, sizes, workloads));
}

Outcome<Json> resized(const GeneratorContext& context, const Task& task, const SizeRequest& request, Worker& worker) {
  sizing::SizedTask sized(task, worker, context.options.judge.timeout_seconds);
  const std::vector<Size> sizes =
      context.is_large ? sizing::enlarge(sized, request.real, request.keeps_arguments) : std::vector<Size>();
  const bool stays = sizes.empty() && (request.is_ready_made || task.outline().has_workloads);
  const std::vector<Workload> workloads = stays ? std::vector<Workload>() : sizing::choose_workloads(sized, sizes);
  if (const std::optional<Failure>& failure = sized.failure()) {
    const DropReason reason = failure->kind == Failure::Kind::Timeout  ? DropReason::Timeout
                              : failure->kind == Failure::Kind::Memory ? DropReason::OutOfMemory
                                                                       : DropReason::Crash;
    return Drop{reason, "while its sizes were chosen: " + failure->describe(), failure->accident};
  }
  if (stays || (sizes.empty() && workloads.empty())) return json_of_task(task);
  std::vector<Size> small;
  for (const sizing::Global& global : sized.globals()) {
    if (sizing::merged({global.size}, sizes).front() != global.size) small.push_back(global.size);
  }
  const Task result = rewritten(*context.parser, task, sizes, workloads).enlarged_from(small);
  return json_of_task(request.is_ready_made ? keeping_split_id(result, split_id(task)) : result);
}

std::optional<Task> adopt(const JobResult& result, Progress& progress) {
  const std::optional<Json> value = unless_dropped(result, progress);
  if (!value) return std::nullopt;
  Task task = task_from_json(progress.record.name, *value);
  progress.record.task_key = result.key;
  progress.record.id = hash_hex({task.entry_point(), task.source()});
  return task;
}

}  // namespace

std::optional<Task> size_task(const GeneratorContext& context, const Task& task, const SizeRequest& request,
                              LazyWorker& worker, Progress& progress) {
  if (!context.is_large && !task.small_sizes().empty()) {  // It is kept from a build with `--size large`.
    const Task small = rewritten(*context.parser, task, task.small_sizes(), std::vector<Workload>()).enlarged_from({});
    const auto store = [&] { return JobResult{dump_json(json_of_task(small))}; };
    return size_task(context, adopt(context.run->jobs().run({"small", small.digest()}, store), progress).value(),
                     request, worker, progress);
  }
  if (!context.is_large && (request.is_ready_made || task.outline().has_workloads)) return task;
  const std::string settings = !context.is_large
                                   ? "small"
                                   : fmt::format("large {} {} {}", request.is_ready_made, request.keeps_arguments,
                                                 Workload{request.real}.describe());
  return adopt(
      context.run->jobs().run({"size", task.digest(), settings},
                              [&] { return run_stage([&] { return resized(context, task, request, worker.get()); }); }),
      progress);
}

std::optional<Task> with_workloads(const GeneratorContext& context, const Task& task,
                                   const std::vector<Workload>& workloads, Progress& progress) {
  const auto write = [&] {
    return JobResult{dump_json(json_of_task(rewritten(*context.parser, task, {}, workloads)))};
  };
  return adopt(context.run->jobs().run({"workloads", task.digest(), dump_json(json_of(workloads))}, write), progress);
}

Outcome<Task> with_small_inputs(const GeneratorContext& context, const Task& task) {
  const JudgeOptions& judge = context.options.judge;
  if (!judge.shrink) return task;
  Worker worker = context.run->judge().live().spawn_on_cpu();
  const WorkerSetup setup = {.source = task.source(), .entry_point = task.entry_point()};
  const auto estimate = [&](const std::vector<Size>& changed) {
    const CallResult<Estimate> reply = estimate_cost(worker, with_sizes(setup, changed), judge.timeout_seconds);
    return reply.failure ? std::nullopt : std::optional(Cost::of(reply.value()));
  };
  const Budgets budgets = Budgets::for_cpu(INFINITY, judge.shrinks_further);
  const std::optional<Cost> full = estimate({});
  if (!full || budgets.leave_alone.excess(*full) <= 1) return task;
  const CallResult<std::vector<Size>> globals = size_globals(worker, setup, true, judge.timeout_seconds);
  const Shrunk shrunk = globals.failure ? Shrunk{{}, *full}
                                        : shrink(globals.value(), *full, budgets.target, estimate, task.small_sizes());
  if (Budgets::for_cpu(INFINITY, false).leave_alone.excess(shrunk.cost) > 1) {
    return Drop{DropReason::TooLarge,
                fmt::format("Inductor's pair keeps the constructor's arguments, and with those the task needs {:.3g} "
                            "GFLOP and {:.0f} MiB on the CPU: --no-shrink runs it at full size",
                            shrunk.cost.work / 1e9, shrunk.cost.footprint() / (1 << 20))};
  }
  return rewritten(*context.parser, task, shrunk.changed, std::nullopt).enlarged_from({});
}

}  // namespace kettlecorn
