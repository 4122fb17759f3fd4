#include "judge/workload_verdicts.hpp"

#include "judge/reference.hpp"

#include <algorithm>
#include <cmath>

namespace kettlecorn {
namespace {

std::optional<std::string> uuid_of(const TaskAnalysis& workload) {
  return workload.setup.defined ? std::optional(workload.setup.defined->workload.id) : std::nullopt;
}

// An accident comes first, since it has the candidate judged again.
int weight_of(const MaybeFinding& finding) {
  if (!finding) return 0;
  const Status status = status_of(finding->reason);
  if (finding->accident || status == Status::InternalError) return 3;
  return status == Status::Unsupported || status == Status::BadTask ? 1 : 2;
}

}  // namespace

void average_speedups(Verdict& verdict) {
  const auto geometric_mean = [&](const auto& figure_of) {
    double logarithms = 0;
    int timed = 0;
    for (const WorkloadResult& result : verdict.workloads) {
      logarithms += result.timing ? std::log(figure_of(*result.timing)) : 0;
      timed += result.timing ? 1 : 0;
    }
    return std::exp(logarithms / timed);
  };
  verdict.speedup = geometric_mean([](const Timing& one) { return one.reference_ms / one.candidate_ms; });
  const auto scored =
      std::ranges::count_if(verdict.workloads, [](const auto& one) { return one.sol_score.has_value(); });
  if (scored > 0) verdict.sol_score = 0;
  for (const WorkloadResult& result : verdict.workloads) {
    if (result.sol_score) verdict.sol_score.value() += *result.sol_score / static_cast<double>(scored);
  }
  verdict.timing.value().speedup_low = geometric_mean([](const Timing& one) { return one.speedup_low; });
  verdict.timing.value().speedup_high = geometric_mean([](const Timing& one) { return one.speedup_high; });
}

void WorkloadVerdicts::skip(const TaskAnalysis& workload) {
  results_.push_back({.globals = workload.replaced, .uuid = uuid_of(workload)});
}

void WorkloadVerdicts::add(const TaskAnalysis& workload, Verdict verdict, MaybeFinding finding) {
  const Reason reason = finding ? finding->reason : Reason::Passed;
  const WorkloadResult& result =
      results_.emplace_back(WorkloadResult{.globals = workload.replaced,
                                           .status = status_of(reason),
                                           .reason = std::string(code_of(reason)),
                                           .shrunk = verdict.shrunk,
                                           .speedup = verdict.speedup,
                                           .timing = verdict.timing,
                                           .sol_score = verdict.sol_score,
                                           .uuid = uuid_of(workload),
                                           .message = finding ? std::optional(finding->message) : std::nullopt,
                                           .max_error = verdict.max_error,
                                           .max_abs_error = verdict.max_abs_error});
  if (finding && result.uuid) finding->message += " (in the workload " + result.describe() + ")";
  if (results_.size() == 1) {
    joined_ = std::move(verdict);
    finding_ = std::move(finding);
    return;
  }
  if (workload.is_set_aside()) {
    joined_.shrunk |= reason == Reason::TaskTooLarge;
    joined_.notes.push_back("the workload " + result.describe() + " was left out: " + result.message.value());
    return;
  }
  if (verdict.profile) joined_.profile = std::move(verdict.profile);
  for (const std::string& note : verdict.notes) {
    if (std::ranges::count(joined_.notes, note) == 0)
      joined_.notes.push_back("with " + result.describe() + ": " + note);
  }
  joined_.shrunk |= verdict.shrunk;
  joined_.pure = std::min(joined_.pure, verdict.pure);
  joined_.kernel_share = std::min(joined_.kernel_share, verdict.kernel_share);
  joined_.max_error = std::max(joined_.max_error, verdict.max_error);
  joined_.max_abs_error = std::max(joined_.max_abs_error, verdict.max_abs_error);
  if (weight_of(finding) <= weight_of(finding_)) return;
  finding_ = std::move(finding);
  if (!result.uuid) finding_->message += " (in the workload " + result.describe() + "; the task as written passes)";
  joined_.printed = verdict.printed;
}

MaybeFinding WorkloadVerdicts::conclude(Verdict& verdict) const {
  verdict = joined_;
  verdict.workloads = results_;
  if (finding_) verdict.timing.reset();
  if (finding_) verdict.profile.reset();
  verdict.speedup.reset();
  verdict.sol_score.reset();
  if (verdict.timing) average_speedups(verdict);
  return finding_;
}

}  // namespace kettlecorn
