#include "judge/estimate.hpp"

namespace kettlecorn {
namespace {

KC_CALL(kEstimate, "judge.cost.estimate", Estimate(WorkerSetup setup));
KC_CALL(kSizeGlobals, "judge.cost.size_globals", std::vector<Size>(WorkerSetup setup, bool keeps_arguments));

}  // namespace

CallResult<Estimate> estimate_cost(Worker& worker, const WorkerSetup& setup, double seconds) {
  return worker.call(kEstimate, {setup}, seconds);
}

CallResult<std::vector<Size>> size_globals(Worker& worker, const WorkerSetup& setup, bool keeps_arguments,
                                           double seconds) {
  return worker.call(kSizeGlobals, {setup, keeps_arguments}, seconds);
}

WorkerSetup with_sizes(WorkerSetup setup, const std::vector<Size>& changed) {
  setup.overrides.clear();
  for (const Size& size : changed)
    setup.overrides[size.name] = size.is_sequence ? SizeValue(size.values) : size.values[0];
  return setup;
}

}  // namespace kettlecorn
