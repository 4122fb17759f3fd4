#include "judge/counts.hpp"

#include "judge/reference.hpp"

namespace kettlecorn {
namespace {

KC_CALL(kCount, "judge.counts.count", CountedCall(WorkerSetup setup, std::string source, std::string entry_point));

}  // namespace

std::optional<WorkCounts> count_work(Judge& judge, const Task& task, const Candidate& candidate, Precision precision) {
  const JudgeOptions& options = judge.options();
  const WorkerSetup setup = {.source = task.source(),
                             .entry_point = task.entry_point(),
                             .precision = precision,
                             .train = options.mode == Mode::Train,
                             .backward = options.backward};
  Worker worker = judge.spawn_on_cpu();
  const CallResult<CountedCall> reply =
      worker.call(kCount, {setup, candidate.source(), task.entry_point() + "New"}, options.timeout_seconds);
  if (reply.failure && reply.failure->accident) reply.throw_failure();
  if (reply.failure) return std::nullopt;
  WorkCounts counts;
  for (const CountedLaunch& one : reply.value().launches) {
    if (one.only_allocates()) continue;
    ++counts.launches;
    counts.programs += one.programs;
    counts.loaded += one.loaded;
    counts.stored += one.stored;
    counts.on_tensor_cores += one.on_tensor_cores;
    counts.off_tensor_cores += one.off_tensor_cores;
    counts.torch_launches += one.is_operator ? 1 : 0;
    counts.torch_bytes += one.is_operator ? one.loaded + one.stored : 0;
  }
  return counts;
}

}  // namespace kettlecorn
