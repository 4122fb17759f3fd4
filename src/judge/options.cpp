#include "judge/options.hpp"

#include <fmt/core.h>

namespace kettlecorn {

std::string fingerprint(const JudgeOptions& options) {
  return fmt::format("judge {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {} {}", kDevices.of(options.device),
                     kRules.of(options.rules), kPrecisions.of(options.precision), kModes.of(options.mode),
                     kBaselines.of(options.baseline), options.tolerance, options.allow_lower_precision, options.timing,
                     options.target_check, options.executor_seconds, options.shrink, options.timeout_seconds,
                     options.seed, options.gpu_hold_seconds, options.ranks, options.shape, options.trials,
                     options.precision_given, options.backward, options.shrinks_further) +
         (options.profile ? " profile" : "");
}

}  // namespace kettlecorn
