#include "run/stored_judge.hpp"

#include "util/typed_json.hpp"
#include "worker/gpus.hpp"

namespace kettlecorn {
namespace {

Keep keep_for(Status status, bool accident) {
  if (status == Status::InternalError || accident) return Keep::Never;
  return status == Status::Correct ? Keep::Always : Keep::WhileUnchanged;
}

}  // namespace

Keep keep_for(const Verdict& verdict) {
  return is_about_candidate(verdict.status) ? keep_for(verdict.status, verdict.accident) : Keep::Never;
}

StoredJudge::StoredJudge(Jobs& jobs, WorkerSettings settings, const JudgeOptions& options)
    : jobs_(&jobs), settings_(std::move(settings)), options_(options) {
  const std::vector<GpuInfo> gpus = options.device == Device::Cpu ? std::vector<GpuInfo>() : find_gpus();
  if (options.device == Device::Cuda && gpus.empty()) start();  // it says what is missing
  options_.device = gpus.empty() ? Device::Cpu : Device::Cuda;
  options_.timing = options.timing && !gpus.empty();
  // The time limit bears only on failures, and Jobs keeps those apart by it.
  JudgeOptions unlimited = options_;
  unlimited.timeout_seconds = 0;
  key_ = fingerprint(unlimited) + (gpus.empty() ? "" : gpus.front().name);
  if (gpus.size() > 1) key_ += " x" + std::to_string(gpus.size());  // it decides where ranks are placed
}

Judge& StoredJudge::live() {
  const std::scoped_lock lock(mutex_);
  if (!judge_) judge_ = std::make_unique<Judge>(settings_, options_);
  return *judge_;
}

TaskReport StoredJudge::examine(const Task& task, bool* reused, std::optional<Precision> precision) {
  const JobResult result = jobs_->run({"examine", key_, name_of(precision), task.digest()}, [&] {
    TaskReport report = live().examine(task, precision);
    if (report.status == Status::InternalError) report = live().examine(task, precision);
    return JobResult{dump_json(json_of(report)), keep_for(report.status, report.accident)};
  });
  if (reused != nullptr) *reused = result.reused;
  return json_as<TaskReport>(Json::parse(result.value));
}

StoredVerdict StoredJudge::judge(const Task& task, const Candidate& candidate, const VerdictOptions& overrides) {
  StoredVerdict stored;
  if (const TaskReport report = examine(task, &stored.reused, overrides.precision); report.status != Status::Correct) {
    stored.verdict = {.status = report.status,
                      .reason = report.reason,
                      .message = report.message,
                      .device = std::string(kDevices.of(options_.device)),
                      .shrunk = report.shrunk};
  } else {
    const JobResult result = jobs_->run(
        {overrides.timed ? "time" : "judge", key_, name_of(overrides.precision), task.digest(), candidate.digest()},
        [&] {
          Verdict verdict = live().judge(task, candidate, overrides);
          if (verdict.status == Status::InternalError) verdict = live().judge(task, candidate, overrides);
          return JobResult{dump_json(verdict_to_json(verdict)), keep_for(verdict)};
        });
    stored = {verdict_from_json(Json::parse(result.value)), result.reused};
  }
  stored.verdict.candidate = candidate.name;
  return stored;
}

StoredVerdict StoredJudge::judge_at_new_shape(const Task& task, const Candidate& candidate, Precision precision,
                                              WarmCandidate& warm) {
  const JobResult result =
      jobs_->run({"judge sizes", key_, name_of(precision), task.digest(), candidate.digest()}, [&] {
        const Verdict verdict =
            live().judge(task, candidate, {.precision = precision, .only_sizes = true, .warm = &warm});
        return JobResult{dump_json(verdict_to_json(verdict)), keep_for(verdict.status, verdict.accident)};
      });
  return {verdict_from_json(Json::parse(result.value)), result.reused};
}

}  // namespace kettlecorn
