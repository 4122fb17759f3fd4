#include "synth/checker.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "judge/operators.hpp"
#include "synth/criteria.hpp"
#include "util/typed_json.hpp"

namespace kettlecorn::synth {
namespace {

constexpr int kTasksForSharedWorker = 500;

}  // namespace

Checker::Checker(Run& run, const RunOptions& options, Parser& parser)
    : jobs_(&run.jobs()),
      parser_(&parser),
      pool_(options.workers, {"graph", "synth"}),
      timeout_seconds_(options.judge.timeout_seconds),
      worker_slots_(options.threads) {}

Checked Checker::check(const SampledTask& task) {
  const bool untrusted = std::ranges::any_of(task.operators, [](const OperatorUse& use) { return !use.row->built_in; });
  Checked checked = stored(task.source, untrusted, std::nullopt);
  if (checked.graph.outline != 0 && checked.output_shape != task.output_shape) {
    checked.rejection = {Fault::Error, fmt::format("for an input of shape {} its output has shape {}, and by the "
                                                   "family it should be {}",
                                                   shape_text(task.input_shape), shape_text(checked.output_shape),
                                                   shape_text(task.output_shape))};
  }
  return checked;
}

Checked Checker::check_untrusted(const std::string& source, TaskSize size) { return stored(source, true, size); }

Checked Checker::stored(const std::string& source, bool untrusted, std::optional<TaskSize> size) {
  const JobResult result = jobs_->run({"synth", source, size ? kTaskSizes.of(*size) : ""}, [&] {
    Checked checked = in_worker(source, untrusted, size);
    if (checked.rejection)
      return JobResult{dump_json(json_of(checked)), checked.rejection->accident ? Keep::Never : Keep::WhileUnchanged};
    const auto parsed = parser_->parse(source);
    if (const auto* tree = std::get_if<syntax::Tree>(&parsed)) checked.text = sketch_text(*tree);
    return JobResult{dump_json(json_of(checked))};
  });
  auto checked = json_as<Checked>(Json::parse(result.value));
  checked.reused = result.reused;
  return checked;
}

std::unique_ptr<Checker::Shared> Checker::take_shared() {
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    std::unique_ptr<Shared> shared = std::move(idle_.back());
    idle_.pop_back();
    return shared;
  }
  return std::make_unique<Shared>(Shared{pool_.spawn()});
}

Checked Checker::in_worker(const std::string& source, bool untrusted, std::optional<TaskSize> size) {
  worker_slots_.acquire();
  const std::shared_ptr<void> release(nullptr, [&](void*) { worker_slots_.release(); });
  if (untrusted) {
    Worker worker = pool_.spawn();
    return examine(worker, source, size);
  }
  std::unique_ptr<Shared> shared = take_shared();
  Checked checked = examine(shared->worker, source, size);
  if (shared->worker.alive() && ++shared->served < kTasksForSharedWorker) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(shared));
  }
  return checked;
}

Checked Checker::examine(Worker& worker, const std::string& source, std::optional<TaskSize> size) const {
  const CallResult traced = trace_graph(worker, source, "Model", timeout_seconds_);
  if (traced.failure) return {assess_failure(*traced.failure)};
  const TaskGraph& graph = traced.value();
  if (graph.outputs.empty()) return {Rejection{Fault::Error, "`forward` returns no tensor"}};
  Checked checked = {
      .graph = graph.hashes, .operators = graph.operators, .output_shape = graph.tensors[graph.outputs[0]].shape};
  if (size) checked.rejection = assess_sizes(graph, *size);
  if (!checked.rejection) checked.rejection = assess_values(worker, source, graph, timeout_seconds_);
  return checked;
}

}  // namespace kettlecorn::synth
