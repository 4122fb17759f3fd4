#include "judge/profile.hpp"

#include <fmt/core.h>

#include "judge/bottlenecks.hpp"
#include "judge/ncu.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr int kMostProfiled = 50;  // launches; ncu repeats each several times

struct Profiled {
  std::vector<ProfiledLaunch> launches;
  std::string error;
  KC_FIELDS(launches, error)
};
KC_CALL(kProfile, "judge.candidate.profile", OrRaised<CountedCall>(SentInputs inputs));
KC_CALL(kStartNcu, "judge.candidate.start_ncu",
        OrRaised<bool>(std::vector<std::string> kernels, std::vector<std::string> metrics, int most_launches));
KC_CALL(kRunNcu, "judge.candidate.run_ncu", OrRaised<Profiled>(SentInputs inputs));

template <class Value>
CandidateReplies<Value> call_alone(Session& session, const CandidateCall<std::tuple<SentInputs>, Value>& function) {
  const std::lock_guard exclusive(session.reference().placement());
  return session.workers().call(function, {session.send_inputs(session.task().plan.trials.at(0)).front()});
}

// Returns why the kernels that the executor cannot count stay so, or nothing.
std::string count_with_ncu(Session& session, CountedCall& counted, double products) {
  std::vector<std::string> kernels;
  for (const CountedLaunch& launch : counted.launches) {
    if (!launch.is_counted) kernels.push_back(launch.call.name);
  }
  if (kernels.empty()) return "";
  SharedGpuLock unused(session.reference().placement(), std::defer_lock);
  const auto started =
      session.workers().call(kStartNcu, {kernels, ncu_metrics(), kMostProfiled + 1}, {.lock = &unused});
  if (started.finding) return started.finding->message;
  if (!started.by_rank.front()) return "it is not installed";
  const auto [failure, replies] = call_alone(session, kRunNcu);
  if (failure) return failure->message;
  const auto& [launches, error] = replies.front();
  if (launches.size() > kMostProfiled) return fmt::format("they are launched more than {} times", kMostProfiled);
  if (error.empty()) use_counters(counted, launches, products);
  return error;
}

}  // namespace

void add_profile(Session& session, Verdict& verdict) {
  const Placement& placement = session.reference().placement();
  const TaskAnalysis& task = session.task();
  if (placement.is_group) return verdict.notes.push_back("a multi-rank task is not profiled");
  auto [failure, counted] = call_alone(session, kProfile);
  if (failure) return verdict.notes.push_back("it could not be profiled: " + shorten(failure->message, 400));
  if (!counted.front().limits.are_known()) return verdict.notes.push_back("this GPU does not report its peak rates");
  const Cost& cost = placement.on_gpu() ? task.cost : task.full_cost;
  if (const std::string why = placement.on_gpu() ? count_with_ncu(session, counted.front(), cost.products) : "";
      !why.empty()) {
    verdict.notes.push_back("ncu could not count its other kernels: " + shorten(one_line(why), 400));
  }
  verdict.profile = find_bottlenecks(counted.front(), cost.products, task.work.narrowest);
  if (task.setup.defined) verdict.notes.emplace_back("this workload was profiled");
}

}  // namespace kettlecorn
