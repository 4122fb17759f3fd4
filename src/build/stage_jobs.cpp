#include "build/stage_jobs.hpp"

#include "dataset/files.hpp"
#include "judge/reasons.hpp"
#include "util/error.hpp"
#include "util/status_line.hpp"

namespace kettlecorn {

namespace {

// Outside its assumptions a pair may raise. One that gives a wrong value there is no pair.
std::optional<std::vector<Workload>> workloads_taken(const Verdict& verdict) {
  if (verdict.status == Status::Correct || verdict.workloads.empty()) return std::nullopt;
  std::vector<Workload> taken;
  for (const WorkloadResult& result : verdict.workloads) {
    const bool raises = result.reason == code_of(Reason::Exception) || result.status == Status::Unsupported ||
                        result.status == Status::BadTask;
    if (result.status != Status::Correct && (!raises || &result == verdict.workloads.data())) return std::nullopt;
    if (result.status != Status::Correct || result.globals.empty()) continue;
    Workload& workload = taken.emplace_back();
    for (const auto& [name, value] : result.globals) {
      if (!value.is_number_integer()) return std::nullopt;
      workload.sizes.push_back({name, {value.get<int64_t>()}});
    }
  }
  return taken;
}

}  // namespace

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
  StatusLine::Item::enter("verifying");
  const StoredVerdict stored =
      judge_->judge(*task_, candidate_, {.precision = progress_->precision, .timed = timed, .warm = &warm_});
  verdict_ = stored.verdict;
  progress_->workloads_taken = workloads_taken(verdict_);
  return note(stored);
}

bool Verification::passes_as(const std::string& resized_task) {
  return note(judge_->judge_at_new_shape(task_->with_source(resized_task), candidate_, progress_->precision, warm_));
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
  StatusLine::Item::enter("tuning");
  const Json untuned = stored_result(run.store(), record.pair_key);
  const JobResult result = run.jobs().run({"tune", record.pair_key, run.judge().key()}, [&] {
    const auto measure = [&](const auto& variants) {
      return run.judge().live().time_kernels(task, progress.precision, variants);
    };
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
