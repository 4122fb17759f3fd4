#include "judge/profile.hpp"

#include "judge/bottlenecks.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

KC_CALL(kProfile, "judge.candidate.profile", OrRaised<CountedCall>(SentInputs inputs));

}  // namespace

void add_profile(Session& session, Verdict& verdict) {
  const Placement& placement = session.reference().placement();
  const TaskAnalysis& task = session.task();
  if (placement.is_group) return verdict.notes.push_back("a multi-rank task is not profiled");
  const std::lock_guard exclusive(placement);
  const auto [failure, counted] =
      session.workers().call(kProfile, {session.send_inputs(task.plan.trials.at(0)).front()});
  if (failure) return verdict.notes.push_back("it could not be profiled: " + shorten(failure->message, 400));
  if (!counted.front().limits.are_known()) return verdict.notes.push_back("this GPU does not report its peak rates");
  const Cost& cost = placement.on_gpu() ? task.cost : task.full_cost;
  verdict.profile = find_bottlenecks(counted.front(), cost.products, task.work.narrowest);
  if (task.setup.defined) verdict.notes.emplace_back("this workload was profiled");
}

}  // namespace kettlecorn
