#include "judge/stated_tolerance.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace kettlecorn {
namespace {

// Of an output's rms. Zeros must not pass, however large the absolute tolerance is.
constexpr double kMostError = 0.75;
// An error above this share of |ref| + rms(ref) is no rounding, so the share of elements that may mismatch does not
// excuse it. That share would otherwise pass a kernel that leaves out its last block.
constexpr double kGrossError = 0.25;

struct Mismatches {
  double count = 0;
  double gross = 0;        // those of them whose error is above `gross_ratio`
  double largest = 0;      // error; infinite where a NaN or an infinity differs
  double bounded_rms = 0;  // of the errors, each taken as no larger than its bound
  int64_t index = 0;       // of the element that is furthest beyond its bound
  double got = 0;
  double want = 0;
  KC_FIELDS(count, gross, largest, bounded_rms, index, got, want)
};
KC_CALL(kCountMismatches, "judge.reference.count_mismatches",
        Mismatches(int buffer, Trial trial, size_t output, double absolute, double relative, double scale,
                   double gross_ratio));

}  // namespace

MaybeFinding compare_as_stated(Reference& reference, int buffer, const Trial& trial, const OutputNode& node,
                               size_t output, bool passed_ours) {
  const TaskAnalysis& task = reference.analysis();
  const StatedTolerance& stated = task.setup.defined.value().workload.tolerance.value();
  const Trial::Output& planned = trial.outputs.at(output);
  const double usual_rms = task.plan.trials.front().outputs.at(output).rms;
  const double growth = trial.is_own() || usual_rms == 0 ? 1 : std::max(1.0, planned.rms / usual_rms);
  const Allowance& ours = planned.allowance;
  const bool has_ties = std::isfinite(ours.outliers);
  const double gross_ratio = has_ties ? kGrossError : std::clamp(ours.ratio, kGrossError, 1e30);
  const Mismatches found = reference
                               .call(kCountMismatches, {buffer, trial, output, growth * stated.absolute,
                                                        stated.relative, planned.scale, gross_ratio})
                               .value();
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
  } else if (!passed_ours && found.gross > (has_ties ? ours.outliers : 0)) {
    why = fmt::format("{:.0f} of {:.0f} elements are off by more than rounding or ties explain", found.gross, elements);
  } else if (planned.scale > 0 && found.bounded_rms > kMostError * planned.scale) {
    why = "the errors are about as large as the output itself";
  } else {
    return std::nullopt;
  }
  return Finding{Reason::Values, fmt::format("on {}, {} is {:.6g} and should be {:.6g} ({})", trial.name,
                                             element_name(node, found.index), found.got, found.want, why)};
}

}  // namespace kettlecorn
