#include "synth/checker.hpp"

#include "sizing/enlarge.hpp"
#include "sizing/task_text.hpp"
#include "sizing/workloads.hpp"
#include "util/units.hpp"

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

Checked Checker::check(const SampledTask& task, TaskSize size) {
  const bool untrusted = std::ranges::any_of(task.operators, [](const OperatorUse& use) { return !use.row->built_in; });
  Checked checked = stored(task.source, untrusted, {size, true});
  if (checked.graph.outline != 0 && checked.output_shape != task.output_shape) {
    checked.rejection = {Fault::Error, fmt::format("for an input of shape {} its output has shape {}, and by the "
                                                   "family it should be {}",
                                                   shape_text(task.input_shape), shape_text(checked.output_shape),
                                                   shape_text(task.output_shape))};
  }
  return checked;
}

Checked Checker::check_untrusted(const std::string& source, TaskSize size) {
  return stored(source, true, {size, false});
}

Checked Checker::stored(const std::string& source, bool untrusted, Wanted size) {
  const JobResult result =
      jobs_->run({"synth", source, kTaskSizes.of(size.size), size.is_sampled ? "sampled" : ""}, [&] {
        Checked checked = in_worker(source, untrusted, size);
        if (checked.rejection)
          return JobResult{dump_json(json_of(checked)),
                           checked.rejection->accident ? Keep::Never : Keep::WhileUnchanged};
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

Checked Checker::in_worker(const std::string& source, bool untrusted, Wanted size) {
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

Checked Checker::examine(Worker& worker, const std::string& source, Wanted size) const {
  const CallResult traced = trace_graph(worker, source, "Model", timeout_seconds_);
  if (traced.failure) return {assess_failure(*traced.failure)};
  const TaskGraph& graph = traced.value();
  if (graph.outputs.empty()) return {Rejection{Fault::Error, "`forward` returns no tensor"}};
  Checked checked = {
      .graph = graph.hashes, .operators = graph.operators, .output_shape = graph.tensors[graph.outputs[0]].shape};
  if (!size.is_sampled) checked.rejection = assess_sizes(graph, size.size);
  if (!checked.rejection) checked.rejection = assess_values(worker, source, graph, timeout_seconds_);
  if (checked.rejection) return checked;
  sizing::SizedTask sized(Task({}, source, "Model"), worker, timeout_seconds_);
  const std::vector<Size> sizes = size.size == TaskSize::Large ? sizing::enlarge(sized, {}, true) : std::vector<Size>();
  const std::vector<Workload> workloads = sizing::choose_workloads(sized, sizes);
  checked.with_workloads = sizing::with_globals(parser_->parse_valid(source), sizes, workloads);
  if (sized.failure()) checked.rejection = assess_failure(*sized.failure());
  const sizing::Load load = sized.as_written().value_or(sizing::Load());
  if (load.milliseconds > sizing::kMostMilliseconds || load.bytes > sizing::kMostBytes) {
    checked.rejection = {
        Fault::WrongSize,
        fmt::format("it would take {:.3g} ms and {}, and the limits are {} ms and {}", load.milliseconds,
                    format_bytes(static_cast<int64_t>(load.bytes)), sizing::kMostMilliseconds,
                    format_bytes(static_cast<int64_t>(sizing::kMostBytes)))};
  }
  return checked;
}

}  // namespace kettlecorn::synth
