#include "build/stage_jobs.hpp"

#include "dataset/files.hpp"
#include "util/error.hpp"

namespace kettlecorn {

JobResult to_result(const Drop& drop) {
  return {dump_json({{"dropped", kDropReasons.of(drop.reason)}, {"message", drop.message}}),
          drop.accident || drop.reason == DropReason::InternalError ? Keep::Never : Keep::WhileUnchanged};
}

JobResult run_stage(const std::function<Outcome<Json>()>& stage) {
  try {
    const Outcome<Json> outcome = stage();
    const auto* drop = std::get_if<Drop>(&outcome);
    return drop != nullptr ? to_result(*drop) : JobResult{dump_json(std::get<Json>(outcome))};
  } catch (const UserError&) {
    throw;
  } catch (const std::exception& error) {
    return to_result(Drop{DropReason::InternalError, error.what()});
  }
}

std::optional<Json> unless_dropped(const JobResult& result, Progress& progress) {
  progress.reused &= result.reused;
  Json value = Json::parse(result.value);
  if (!value.contains("dropped")) return value;
  const auto reason = kDropReasons.find(value.at("dropped").get<std::string>());
  progress.record.drop = Drop{reason.value_or(DropReason::InternalError), value.at("message")};
  return std::nullopt;
}

Drop drop_for(Status status, const std::string& reason, const std::string& message) {
  return {kDropReasons.find(kStatuses.of(status)).value_or(DropReason::InternalError), reason + ": " + message, false,
          reason};
}

Verification::Verification(StoredJudge& judge, const Task& task, const Json& pair, Progress& progress)
    : judge_(&judge),
      task_(&task),
      candidate_(task.entry_point() + "New", pair.at("triton_code")),
      progress_(&progress) {
  progress.used_tf32 |= pair.at("uses_tf32").get<bool>();
}

bool Verification::note(const StoredVerdict& stored) {
  const Verdict& verdict = stored.verdict;
  progress_->reused &= stored.reused;
  if (verdict.status != Status::Correct)
    progress_->record.drop = drop_for(verdict.status, verdict.reason, verdict.message);
  return verdict.status == Status::Correct;
}

bool Verification::passes(bool timed) {
  const StoredVerdict stored = judge_->judge(*task_, candidate_, {.timed = timed, .warm = &warm_});
  verdict_ = stored.verdict;
  return note(stored);
}

bool Verification::passes_as(const std::string& resized_task) {
  return note(judge_->judge_at_new_shape(task_->with_source(resized_task), candidate_, warm_));
}

void Verification::accept() {
  ClassRecord& record = progress_->record;
  record.verified_on = verdict_.device;
  record.pure = verdict_.pure.value_or(false);
  record.max_error = verdict_.max_error;
  record.speedup = verdict_.speedup;
}

void tune_pair(Run& run, const Task& task, Progress& progress,
               const std::function<Outcome<Json>(const Json& untuned, const Measure&)>& remake,
               const std::function<void(const Json& pair, Progress&)>& verify) {
  ClassRecord& record = progress.record;
  const Json untuned = stored_result(run.store(), record.pair_key);
  const JobResult result = run.jobs().run({"tune", record.pair_key, run.judge().key()}, [&] {
    const auto measure = [&](const auto& variants) { return run.judge().live().time_kernels(task, variants); };
    return run_stage([&] { return remake(untuned, measure); });
  });
  Progress tuned = progress;
  tuned.record.pair_key = result.key;
  if (const auto pair = unless_dropped(result, tuned)) verify(*pair, tuned);
  progress.reused = tuned.reused;
  if (!tuned.record.drop && tuned.record.pure == record.pure) {
    record = std::move(tuned.record);
  } else if (tuned.record.drop && tuned.record.drop->reason == DropReason::InternalError) {
    record.drop = tuned.record.drop;
  } else {
    verify(untuned, progress);
  }
  if (!record.drop) return;
  record.verified_on.clear();
  record.pure = record.dynamic = false;
}

}  // namespace kettlecorn
