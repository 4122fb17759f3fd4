#include "run/run.hpp"

#include "util/json.hpp"
#include "util/version.hpp"

namespace kettlecorn {
namespace {

JudgeOptions with_seed(JudgeOptions options, uint64_t seed) {
  options.seed = seed;
  return options;
}

}  // namespace

Run::Run(const RunOptions& options)
    : temporary_(options.folder.empty() ? std::optional<TempDir>(std::in_place) : std::nullopt),
      store_(temporary_ ? temporary_->path() : options.folder),
      jobs_(store_, options.workers, options.judge.timeout_seconds),
      judge_(jobs_, options.workers, with_seed(options.judge, store_.settle_seed(options.seed))) {}

Json Run::describe() const {
  const JudgeOptions& options = judge_.options();
  return {{"kettlecorn_version", version()},
          {"torch_version", jobs_.versions().torch},
          {"triton_version", jobs_.versions().triton},
          {"device", kDevices.of(options.device)},
          {"rules", kRules.of(options.rules)},
          {"precision", kPrecisions.of(options.precision)},
          {"mode", kModes.of(options.mode)},
          {"backward", options.backward},
          {"tolerance", options.tolerance},
          {"seed", options.seed}};
}

}  // namespace kettlecorn
