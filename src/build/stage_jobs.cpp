#include "build/stage_jobs.hpp"

#include "util/error.hpp"

namespace kettlecorn {

JobResult to_result(const Drop& drop) {
  return {dump_json({{"dropped", kDropReasons.of(drop.reason)}, {"message", drop.message}}),
          drop.reason == DropReason::InternalError ? Keep::Never : Keep::WhileUnchanged};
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
  return {kDropReasons.find(kStatuses.of(status)).value_or(DropReason::InternalError), reason + ": " + message};
}

Verification::Verification(Run& run, const Task& task, const Json& pair, Progress& progress)
    : judge_(&run.judge()),
      task_(&task),
      candidate_(task.entry_point() + "New", pair.at("triton_code")),
      progress_(&progress) {}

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

}  // namespace kettlecorn
