#include "judge/evaluation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "judge/module_reference.hpp"
#include "judge/profile.hpp"
#include "judge/timing.hpp"
#include "judge/warm_candidate.hpp"
#include "judge/workload_verdicts.hpp"
#include "util/text.hpp"
#include "worker/admission.hpp"

namespace kettlecorn {
namespace {

// The rules tell hidden work by what differs between two traced calls.
constexpr size_t kLeastTracedCalls = 2;

// How a kernel fails that has no masks because the task's full sizes are multiples of its tiles.
constexpr std::array kSignsOfMisalignment = {Reason::Values,      Reason::Insensitive,   Reason::Uninitialised,
                                             Reason::OutOfBounds, Reason::Race,          Reason::RefusesShrunkShape,
                                             Reason::FalseHint,   Reason::TritonCompile, Reason::DeviceAssertion,
                                             Reason::Gradient};

// A right kernel may be too slow or too large for the CPU at a long size, or refuse the short ones beside it.
bool decides_at_full_length(const Finding& finding) {
  const Status status = status_of(finding.reason);
  if (status == Status::Timeout) return finding.reason == Reason::EndlessKernel;
  return status != Status::Unsupported && status != Status::BadTask && finding.reason != Reason::OutOfMemory;
}

MaybeFinding broken_rule(Rules rules, const MaybeFinding& mixed, const MaybeFinding& strict) {
  if (rules == Rules::None) return std::nullopt;
  return rules == Rules::Strict ? strict : mixed;
}

Reference& largest_of(Reference& first) {
  for (const auto& workload : first.workloads()) {
    if (workload->analysis().problem) continue;
    return workload->analysis().full_cost.footprint() > first.analysis().full_cost.footprint() ? *workload : first;
  }
  return first;
}

}  // namespace

Evaluation::Evaluation(const Task& task, const Candidate& candidate, const JudgeOptions& options,
                       Extensions& extensions, ExecutorCheck* executor_check, WarmCandidate* warm, Verdict& verdict)
    : task_(task),
      candidate_(candidate),
      options_(options),
      extensions_(extensions),
      executor_check_(executor_check),
      warm_(warm),
      is_warm_for_other_sizes_(warm != nullptr),
      profiles_(options.profile),
      verdict_(verdict) {}

MaybeFinding Evaluation::run(Reference& reference) {
  const TaskDefinition* definition = task_.definition();
  if (reference.analysis().problem || (reference.workloads().empty() && definition == nullptr))
    return run_workload(reference);
  const Verdict blank = verdict_;
  WarmCandidate own;
  WarmCandidate* const warm = warm_ != nullptr ? warm_ : &own;
  WorkloadVerdicts all;
  const auto judge = [&](Reference& workload) {
    Verdict verdict = blank;
    Evaluation evaluation(task_, candidate_, options_, extensions_, executor_check_, warm, verdict);
    evaluation.is_warm_for_other_sizes_ = is_warm_for_other_sizes_;
    evaluation.profiles_ &= &workload == &(definition != nullptr ? largest_of(reference) : reference);
    MaybeFinding finding = evaluation.run_workload(workload);
    all.add(workload.analysis(), std::move(verdict), std::move(finding));
  };
  judge(reference);
  const bool goes_on = all.have_passed();
  for (const auto& workload : reference.workloads()) {
    if ((goes_on || workload->analysis().problem) && !options_.stop.stop_requested()) {
      judge(*workload);
    } else {
      all.skip(workload->analysis());
    }
  }
  const MaybeFinding finding = all.conclude(verdict_);
  if (definition == nullptr) return finding;
  std::ranges::sort(verdict_.workloads, {}, [&](const WorkloadResult& result) {
    return std::ranges::find(definition->workloads, result.uuid.value(), &DefinedWorkload::id);
  });
  if (!verdict_.timing) return finding;
  verdict_.timing =
      std::ranges::find_if(verdict_.workloads, [](const auto& one) { return one.timing.has_value(); })->timing;
  average_speedups(verdict_);
  return finding;
}

// Each session ends before the next begins, since each waits for memory of its own.
MaybeFinding Evaluation::run_workload(Reference& reference) {
  const Verdict blank = verdict_;
  MaybeFinding finding = judge_at(reference);
  // Footprints are estimates, so it may have been other jobs that filled the GPU.
  const bool lacked_memory =
      finding && (finding->reason == Reason::OutOfMemory || finding->reason == Reason::TaskTooLarge);
  if (lacked_memory && reference.placement().on_gpu() && reference.alive()) {
    verdict_ = blank;
    finding = judge_at(reference, true);
  }
  OtherSizes* others = reference.other_sizes();
  if (others == nullptr) return finding;
  if (!finding) return try_full_lengths(*others, false, reference.analysis().shrunk_to);

  const bool may_be_misaligned = failed_first_call_ && std::ranges::count(kSignsOfMisalignment, finding->reason) > 0;
  if (!may_be_misaligned || !others->aligned()) return finding;
  const Shrunk& sizes = others->aligned().value();
  if (const MaybeFinding again = try_briefly(*others, sizes)) return again->accident ? again : finding;
  const std::shared_ptr<Reference> aligned = others->reference_at(sizes, reference.depth());
  verdict_ = blank;
  finding = judge_at(*aligned);
  return finding || !verdict_.shrunk ? finding : try_full_lengths(*others, true, aligned->analysis().shrunk_to);
}

MaybeFinding Evaluation::judge_at(Reference& reference, bool alone) {
  const TaskAnalysis& task = reference.analysis();
  verdict_.shrunk = !task.shrunk_to.empty();
  verdict_.notes = task.notes;
  verdict_.sandbox = task.sandbox;
  if (task.problem) return task.problem;

  Session session(reference, extensions_, candidate_, options_, warm_);
  PendingCheck check;
  MaybeFinding finding = session.start(alone);
  if (!finding) finding = run_trials(session, check);
  failed_first_call_ = session.trials_passed() == 0;
  const Status of_trials = status_of(finding ? finding->reason : Reason::Passed);
  if (!finding) finding = check_rules_and_time(session, check);
  check = {};  // waits for it

  if (finding && finding->reason == Reason::RefusesShrunkShape) {
    // It refuses only the smaller size if it gets further at the full one.
    const bool can_try = !task.workload.sizes.empty() && !reference.placement().on_gpu();
    finding->message = "it refuses the task's shrunk sizes: " + finding->message;
    finding = (can_try ? session.try_full_size().fault : std::nullopt).value_or(*finding);
  }
  if (finding && executor_check_ != nullptr && session.wrong_store()) {
    finding->message += executor_check_->find_store(task_, candidate_, task, session.wrong_store().value());
  }
  if (finding && verdict_.shrunk && (of_trials == Status::Wrong || of_trials == Status::RuntimeError)) {
    finding->message += " (the task was shrunk to " + task.shrunk_to + ")";
  }
  if (MaybeFinding overriding = session.workers().overriding(finding)) finding = std::move(overriding);

  session.report(verdict_);
  if (finding) verdict_.timing.reset();
  if (const auto& timing = verdict_.timing) {
    verdict_.speedup = timing->reference_ms / timing->candidate_ms;
    verdict_.sol_score = timing->sol_score();
  }
  if (!finding && profiles_) add_profile(session, verdict_);
  if (!finding && warm_ != nullptr && session.workers().runner().intact()) session.workers().keep_warm(*warm_);
  return finding;
}

// Also starts the executor's check in the background, as soon as the candidate has launched a Triton kernel.
MaybeFinding Evaluation::run_trials(Session& session, PendingCheck& check) {
  const auto run_trial = [&](const Trial& trial, bool traced) {
    MaybeFinding finding = session.run_trial(trial, traced);
    if (!finding && executor_check_ != nullptr && !check.valid() && session.workers().has_launched_triton()) {
      check = std::async(std::launch::async, in_current_job([this, &judged = session.task()] {
                           return executor_check_->run(task_, candidate_, judged);
                         }));
    }
    return finding;
  };
  const std::vector<Trial>& trials = session.task().plan.trials;
  const int untraced_calls = session.workers().runner().untraced_calls();
  for (int call = 0; call < untraced_calls; ++call) {
    if (auto finding = run_trial(trials.front(), false)) return finding;
  }
  for (size_t i = 1; i < std::max(trials.size(), 1 + kLeastTracedCalls); ++i) {
    MaybeFinding finding = run_trial(trials[i % trials.size()], true);
    if (finding && finding->reason == Reason::Deadlock && i == 1 && untraced_calls > 1) {
      return Finding{
          Reason::UnsupportedOperation,
          "it hangs only while it is traced, when a rank waits for each kernel before it launches the next: " +
              finding->message};
    }
    if (finding) return finding;
  }
  return std::nullopt;
}

MaybeFinding Evaluation::apply_rules(const Session& session) {
  if (!std::ranges::all_of(session.traces(), &Trace::complete)) {
    const Finding too_many{Reason::TooManyOperations,
                           "a rank runs too many launches and operators in one call for the rules to follow"};
    return broken_rule(options_.rules, too_many, too_many);
  }
  const TaskAnalysis& task = session.task();
  const Assessment assessment = assess(session.traces(), task.work, options_, task.entry_point.function);
  verdict_.pure = !assessment.strict;
  verdict_.kernel_share = assessment.kernel_share;
  return broken_rule(options_.rules, assessment.mixed, assessment.strict);
}

MaybeFinding Evaluation::check_rules_and_time(Session& session, PendingCheck& check) {
  if (auto finding = apply_rules(session)) return finding;
  const Placement& placement = session.reference().placement();
  if (!session.task().workload.sizes.empty() && !placement.on_gpu() && session.workers().has_launched_triton()) {
    const FullSize full = session.try_full_size();
    if (full.fault) return full.fault;
    if (!full.note.empty()) verdict_.notes.push_back(full.note);
    if (full.strict) verdict_.pure = false;
    if (auto finding = broken_rule(options_.rules, full.mixed, full.strict)) return finding;
  }
  if (options_.timing && !verdict_.shrunk && placement.has_gpu_per_rank()) {
    auto timed = time_candidate(session, options_);
    if (const auto* finding = std::get_if<Finding>(&timed)) return *finding;
    if (auto finding = apply_rules(session)) return finding;
    verdict_.timing = std::get<Timing>(std::move(timed));
  }
  if (!check.valid()) return std::nullopt;
  const ExecutorCheck::Result result = check.get();
  if (!result.note.empty()) verdict_.notes.push_back(result.note);
  return result.finding;
}

MaybeFinding Evaluation::try_briefly(OtherSizes& others, const Shrunk& sizes) {
  const std::shared_ptr<Reference> reference = others.reference_at(sizes, Depth::Brief);
  const TaskAnalysis& task = reference->analysis();
  if (task.problem) return task.problem;
  WarmCandidate* const warm = is_warm_for_other_sizes_ ? warm_ : nullptr;
  Session session(*reference, extensions_, candidate_, options_, warm);
  MaybeFinding finding = session.start();
  for (const Trial& trial : task.plan.trials) {
    if (!finding) finding = session.run_trial(trial, trial.index != 0);
  }
  if (!finding && warm != nullptr) session.workers().keep_warm(*warm);
  return finding;
}

// A failure that does not decide becomes a note.
MaybeFinding Evaluation::try_full_lengths(OtherSizes& others, bool needs_alignment, const std::string& shrunk_to) {
  for (const auto& [sizes, needs_control, control] : others.lengthened(needs_alignment)) {
    const std::string name =
        sizes.changed.empty() ? "at its full size" : "shrunk to " + Workload{sizes.changed}.describe();
    MaybeFinding finding = try_briefly(others, sizes);
    if (!finding) {
      verdict_.notes.push_back("it also passed with the task " + name);
      continue;
    }
    const std::string what = shorten(finding->message, 300);
    if (!finding->accident && !decides_at_full_length(*finding)) {
      verdict_.notes.push_back(fmt::format("it could not be tried with the task {}: {}", name, what));
      continue;
    }
    if (!finding->accident && needs_control) {
      const MaybeFinding in_control = control ? try_briefly(others, *control) : finding;
      if (in_control && !in_control->accident) {
        verdict_.notes.push_back(
            fmt::format("it failed with the task {}, which the smaller of these sizes may explain: {}", name, what));
        continue;
      }
      finding = in_control.value_or(*finding);
    }
    finding->message += fmt::format(" (the task was {}; shrunk to {}, it passes)", name, shrunk_to);
    verdict_.pure.reset();
    verdict_.kernel_share.reset();
    verdict_.profile.reset();
    return finding;
  }
  return std::nullopt;
}

}  // namespace kettlecorn
