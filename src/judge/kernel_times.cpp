#include "judge/kernel_times.hpp"

#include <algorithm>

#include "util/error.hpp"

namespace kettlecorn {
namespace {

constexpr int kRounds = 5;

using Times = std::map<std::string, double>;

KC_CALL(kAddVariant, "judge.candidate.add_variant", OrRaised<>(size_t number, SentInputs inputs, std::string source));
KC_CALL(kTimeVariant, "judge.candidate.time_variant", OrRaised<Times>(size_t number, SentInputs inputs));

// The host and other work can only add to a launch's time, so the least of several is the best estimate.
void keep_least(Times& least, const Times& round) {
  for (const auto& [kernel, milliseconds] : round) {
    double& known = least.try_emplace(kernel, milliseconds).first->second;
    known = std::min(known, milliseconds);
  }
}

}  // namespace

std::vector<Times> time_kernels(Session& session, const std::vector<std::string>& variants) {
  std::vector<Times> times(variants.size());
  if (session.start()) return times;
  const Placement& placement = session.reference().placement();
  const Trial& trial = session.task().plan.trials.at(0);

  std::vector<size_t> ready;
  for (size_t i = 0; i < variants.size(); ++i) {
    SharedGpuLock lock(placement);
    const SentInputs inputs = session.send_inputs(trial).front();
    const MaybeFinding finding = session.workers().call(kAddVariant, {i, inputs, variants[i]}, {.lock = &lock}).finding;
    if (!finding) {
      ready.push_back(i);
    } else if (i == 0 && status_of(finding->reason) != Status::Timeout) {
      throw InternalError("the kernels of a correct candidate could not be timed: " + finding->message);
    }
  }

  const std::lock_guard exclusive(placement);
  const SentInputs inputs = session.send_inputs(trial).front();
  for (int round = 0; round < kRounds; ++round) {
    for (const size_t i : ready)
      keep_least(times[i], session.workers().call(kTimeVariant, {i, inputs}).by_rank.front());
  }
  return times;
}

}  // namespace kettlecorn
