#include "judge/profile.hpp"

#include <fmt/core.h>

#include "judge/bottlenecks.hpp"
#include "judge/ncu.hpp"
#include "util/error.hpp"
#include "util/memory_file.hpp"
#include "util/process.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr int kMostProfiled = 50;  // launches; ncu repeats each several times
constexpr double kNcuSeconds = 30;

struct Profiled {
  std::vector<ProfiledLaunch> launches;
  std::string error;
  KC_FIELDS(launches, error)
};
KC_CALL(kProfile, "judge.candidate.profile", OrRaised<CountedCall>(SentInputs inputs));
KC_CALL(kSaveCall, "judge.candidate.save_call", OrRaised<>(SentInputs inputs));
KC_CALL(kStartNcu, "judge.ncu.start",
        void(std::vector<std::string> kernels, std::vector<std::string> metrics, int most_launches));
KC_CALL(kRunNcu, "judge.ncu.run", Profiled(std::vector<std::string> metrics));

// The caller holds the GPU's lock.
SentInputs own_inputs(Session& session) { return session.send_inputs(session.task().plan.trials.at(0)).front(); }

// ncu and its program talk through a socket, so they get the private network that a group of ranks has.
Profiled run_ncu(Session& session, const std::vector<std::string>& kernels) {
  if (!find_program("ncu")) return {.error = "it is not installed"};
  const Placement& placement = session.reference().placement();
  const Fd call = make_memory_file("call");
  {
    const SharedGpuLock lock(placement);
    const auto saved = session.workers().call(kSaveCall, {own_inputs(session)}, {.descriptors = {call.get()}});
    if (saved.finding) return {.error = saved.finding->message};
  }
  Pool& pool = placement.device().pool();
  const TempDir folder = pool.make_folder();
  try {
    Worker worker = pool.spawn({.gpu = placement.device().gpu().value().id, .group = folder.path()});
    const auto started = worker.call(kStartNcu, {kernels, ncu_metrics(), kMostProfiled + 1}, kNcuSeconds);
    if (started.failure) return {.error = started.failure->describe()};
    const std::lock_guard exclusive(placement);
    const auto profiled = worker.call(kRunNcu, {ncu_metrics()}, kNcuSeconds, {.descriptors = {call.get()}});
    return profiled.failure ? Profiled{.error = profiled.failure->describe()} : profiled.value();
  } catch (const UserError&) {
    return {.error = "it needs user namespaces"};
  }
}

// Returns why the kernels that the executor cannot count stay so, or nothing.
std::string count_with_ncu(Session& session, CountedCall& counted, double products) {
  std::vector<std::string> kernels;
  for (const CountedLaunch& launch : counted.launches) {
    if (!launch.is_counted) kernels.push_back(launch.call.name);
  }
  if (kernels.empty()) return "";
  const auto [launches, error] = run_ncu(session, kernels);
  if (launches.size() > kMostProfiled) return fmt::format("they are launched more than {} times", kMostProfiled);
  if (error.empty()) use_counters(counted, launches, products);
  return error;
}

}  // namespace

void add_profile(Session& session, Verdict& verdict) {
  const Placement& placement = session.reference().placement();
  const TaskAnalysis& task = session.task();
  if (placement.is_group) return verdict.notes.push_back("a multi-rank task is not profiled");
  std::unique_lock exclusive(placement);
  auto [failure, counted] = session.workers().call(kProfile, {own_inputs(session)});
  exclusive.unlock();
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
