#include "judge/counts.hpp"

#include <algorithm>

#include "judge/reference.hpp"

namespace kettlecorn {
namespace {

struct Counted {
  std::string name;
  double programs = 0;
  double loaded = 0;
  double stored = 0;
  double on_tensor_cores = 0;
  double off_tensor_cores = 0;
  KC_FIELDS(name, programs, loaded, stored, on_tensor_cores, off_tensor_cores)
};

struct AllCounted {
  std::vector<Counted> kernels;
  std::vector<Counted> operators;
  KC_FIELDS(kernels, operators)
};

KC_CALL(kCount, "judge.counts.count", AllCounted(WorkerSetup setup, std::string source, std::string entry_point));

}  // namespace

std::optional<WorkCounts> count_work(Judge& judge, const Task& task, const Candidate& candidate, Precision precision) {
  const JudgeOptions& options = judge.options();
  const WorkerSetup setup = {.source = task.source(),
                             .entry_point = task.entry_point(),
                             .precision = precision,
                             .train = options.mode == Mode::Train,
                             .backward = options.backward};
  Worker worker = judge.spawn_on_cpu();
  const CallResult<AllCounted> reply =
      worker.call(kCount, {setup, candidate.source(), task.entry_point() + "New"}, options.timeout_seconds);
  if (reply.failure && reply.failure->accident) reply.throw_failure();
  if (reply.failure) return std::nullopt;
  WorkCounts counts;
  const auto add = [&](const Counted& one) {
    ++counts.launches;
    counts.programs += one.programs;
    counts.loaded += one.loaded;
    counts.stored += one.stored;
    counts.on_tensor_cores += one.on_tensor_cores;
    counts.off_tensor_cores += one.off_tensor_cores;
  };
  std::ranges::for_each(reply.value().kernels, add);
  for (const Counted& call : reply.value().operators) {
    if (kind_of_operator(call.name) == OperatorKind::Allocates) continue;
    add(call);
    ++counts.torch_launches;
    counts.torch_bytes += call.loaded + call.stored;
  }
  return counts;
}

}  // namespace kettlecorn
