#include "judge/stated_tolerance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace kettlecorn {
namespace {

// Of an output's rms. Zeros must not pass, however large the absolute tolerance is.
constexpr double kMostError = 0.75;

struct Mismatches {
  double count = 0;
  double largest = 0;      // error; infinite where a NaN or an infinity differs
  double bounded_rms = 0;  // of the errors, each taken as no larger than its bound
  int64_t index = 0;       // of the element that is furthest beyond its bound
  double got = 0;
  double want = 0;
  KC_FIELDS(count, largest, bounded_rms, index, got, want)
};
KC_CALL(kCountMismatches, "judge.reference.count_mismatches",
        Mismatches(int buffer, Trial trial, size_t output, double absolute, double relative));

}  // namespace

MaybeFinding compare_as_stated(Reference& reference, int buffer, const Trial& trial, const OutputNode& node,
                               size_t output) {
  const TaskAnalysis& task = reference.analysis();
  const StatedTolerance& stated = task.setup.defined.value().workload.tolerance.value();
  const Trial::Output& planned = trial.outputs.at(output);
  const double usual_rms = task.plan.trials.front().outputs.at(output).rms;
  const double growth = trial.is_own() || usual_rms == 0 ? 1 : std::max(1.0, planned.rms / usual_rms);
  const Mismatches found =
      reference.call(kCountMismatches, {buffer, trial, output, growth * stated.absolute, stated.relative}).value();

  const double elements = element_count(node.shape.value());
  std::string why;
  if (std::isinf(found.largest)) {
    why = "NaN and infinity must be where the reference has them";
  } else if (elements > 0 && 1 - found.count / elements < stated.matched_share) {
    why = fmt::format(
        "{:.0f} of {:.0f} elements are beyond the workload's tolerance of {:.3g} + {:.3g} |ref|, and {:.4g}% "
        "must be within it",
        found.count, elements, growth * stated.absolute, stated.relative, 100 * stated.matched_share);
  } else if (node.is_float() && found.largest > growth * stated.most_error.value_or(INFINITY)) {
    why = fmt::format("an error of {:.3g} is over the workload's cap", found.largest);
  } else if (planned.scale > 0 && found.bounded_rms > kMostError * planned.scale) {
    why = "the errors are about as large as the output itself";
  } else {
    return std::nullopt;
  }
  return Finding{Reason::Values, fmt::format("on {}, {} is {:.6g} and should be {:.6g} ({})", trial.name,
                                             element_name(node, found.index), found.got, found.want, why)};
}

}  // namespace kettlecorn
