#include "judge/workload_verdicts.hpp"

#include <algorithm>
#include <cmath>

namespace kettlecorn {
namespace {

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
  verdict.timing.value().speedup_low = geometric_mean([](const Timing& one) { return one.speedup_low; });
  verdict.timing.value().speedup_high = geometric_mean([](const Timing& one) { return one.speedup_high; });
}

void WorkloadVerdicts::add(const std::map<std::string, Json>& globals, Verdict verdict, MaybeFinding finding) {
  const Reason reason = finding ? finding->reason : Reason::Passed;
  const WorkloadResult& result = results_.emplace_back(WorkloadResult{
      globals, status_of(reason), std::string(code_of(reason)), verdict.shrunk, verdict.speedup, verdict.timing});
  if (results_.size() == 1) {
    joined_ = std::move(verdict);
    finding_ = std::move(finding);
    return;
  }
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
  finding_->message += " (in the workload " + result.describe() + "; the task as written passes)";
  joined_.printed = verdict.printed;
}

MaybeFinding WorkloadVerdicts::conclude(Verdict& verdict) const {
  verdict = joined_;
  verdict.workloads = results_;
  if (finding_) verdict.timing.reset();
  verdict.speedup.reset();
  if (verdict.timing) average_speedups(verdict);
  return finding_;
}

}  // namespace kettlecorn
