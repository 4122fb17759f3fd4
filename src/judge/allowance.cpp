#include "judge/allowance.hpp"

#include <algorithm>

namespace kettlecorn {
namespace {

constexpr double kStandardErrors = 3;
// If rounding changes fewer than this share of an output's elements by much, the cause is a rare threshold or tie.
constexpr double kRare = 0.01;
// The largest error, as a share of an output's rms, that may be attributed to rounding. Zeros must not pass.
constexpr double kMostNoise = 0.75;
constexpr double kAnyFiniteError = 1e30;
// A gradient of which this share is rounding error should be zero, as a bias's before a norm. It need only be as small.
constexpr double kAllNoise = 0.25;
constexpr double kTimesAllNoise = 5;
constexpr double kTimesLeastScale = 100;
constexpr double kOutlierRatio = 0.25;
constexpr double kSpareOutliers = 8;
// The error may be this share of the difference between the outputs for two inputs.
constexpr double kShareOfContrast = 0.25;
// How many roundings to 16 bits a kernel may have that the reference lacks, in the worst element and on average.
constexpr double kRoundingsInElement = 3;
constexpr double kRoundingsInNorm = 2;
// A kernel may round to 16 bits a sum as large as the inputs' mean, and then subtract it. An element that nearly
// cancels, in a row with a large factor, is then off by this many roundings of the mean. The norm and bias hardly move.
constexpr double kRoundingsOfMean = 16;

}  // namespace

double Distance::bias() const {
  const double offset_spread = error_rms / std::sqrt(std::max(count, 1.0));
  return std::max(
      {0.0, std::abs(along) - kStandardErrors * along_spread, std::abs(offset) - kStandardErrors * offset_spread});
}

void append(Distances& all, const Distances& more) {
  if (!more) all.reset();
  if (all && more) all->insert(all->end(), more->begin(), more->end());
}

double AllowanceTerms::element_tolerance() const { return tolerance + kRoundingsInElement * roundoff; }

Allowance::Excess Allowance::excess(const Distance& distance) const {
  // A timed call has fresh inputs, whose output may be larger than the one that this allowance was made for.
  const double growth = scale > 0 ? std::max(1.0, distance.want_rms / scale) : 1;
  if (distance.ratio > ratio || distance.beyond > outliers) return Excess::Element;
  if (distance.bias() > growth * bias) return Excess::Bias;
  if (distance.error_rms > growth * error_rms) return Excess::Norm;
  if (distance.member.ratio > member) return Excess::Member;
  if (distance.error_rms > change_limit) return Excess::Unwritten;
  return distance.error_rms > contrast_limit ? Excess::Contrast : Excess::None;
}

double Allowance::limit() const { return std::min(ratio, kOutlierRatio); }

void Noise::add(const Distance& distance) {
  ratio += 2 * distance.ratio;
  rms += 2 * distance.error_rms;
  typical += 2 * distance.typical;
  bias += 2 * distance.bias();
  member += 2 * distance.member.ratio;
  outliers += 2 * distance.beyond;
  rare &= distance.beyond < kRare * distance.count;
}

void Noise::include(const Noise& other) {
  for (double Noise::*measure :
       {&Noise::ratio, &Noise::rms, &Noise::typical, &Noise::bias, &Noise::member, &Noise::outliers}) {
    this->*measure = std::max(this->*measure, other.*measure);
  }
  rare &= other.rare;
}

std::optional<Allowance> allow(bool is_float, double scale, const Noise& noise, const AllowanceTerms& terms) {
  if (terms.is_gradient && !noise.is_small() && terms.constant_inputs) return std::nullopt;
  if (terms.is_gradient && noise.rms / 2 > kAllNoise * terms.gradient_rms) {
    // Its terms may be as large as any gradient, of which a scale above its own is a fixed share.
    const double of_terms = scale > terms.gradient_rms ? kTimesLeastScale * scale : 0;
    return Allowance{.scale = std::max(scale, noise.rms),
                     .ratio = kAnyFiniteError,
                     .error_rms = std::max(kTimesAllNoise * noise.rms, of_terms)};
  }
  const double tolerance = terms.element_tolerance();
  const double most_noise = kMostNoise * (is_float ? scale : 1);  // for integers, the root of the share that differ
  Allowance allowance{.scale = scale, .ratio = tolerance + noise.ratio};
  if (!noise.is_small() && (terms.tf32 || terms.roundoff > 0 || terms.is_gradient)) {
    // The task's own inputs cannot be skipped, so outliers are counted there, unless an ideal kernel would fail. A
    // gradient jumps at every kink, so it has some on any inputs.
    if ((!terms.own_inputs && !terms.is_gradient) || (terms.roundoff > 0 && noise.rms / 2 > most_noise))
      return std::nullopt;
    allowance.ratio = std::max(noise.ratio, kAnyFiniteError);
    // Where errors are spread evenly, a little more of them puts many more elements past a limit.
    allowance.outliers = (is_float ? 8 : 2) * noise.outliers + kSpareOutliers;
  } else if (!noise.is_small()) {
    // A rare tie is no obstacle where a candidate compares the very same numbers as the reference.
    if (!noise.rare || (terms.has_products && !terms.own_inputs)) return std::nullopt;
    allowance.ratio = tolerance + (scale > 0 ? std::min(2 * Noise::kLimit, noise.rms / scale) : 0);
  }
  allowance.error_rms = std::min(2 * noise.rms, most_noise);
  if (!is_float) return allowance;
  allowance.ratio += kRoundingsOfMean * std::abs(terms.input_mean) * terms.roundoff;
  allowance.error_rms += (terms.tolerance + kRoundingsInNorm * terms.roundoff) * scale;
  if (!terms.is_gradient) allowance.member = 2 * (tolerance + noise.member);
  // Equal inputs are all rounded the same way, and one rounded factor may be shared by a whole output.
  if (!terms.constant_inputs) {
    allowance.bias = std::max({terms.tolerance * scale, terms.roundoff * scale, noise.typical / 2}) + noise.bias;
  }
  return allowance;
}

Allowance allow_any_finite(bool is_float, double scale) {
  return {.scale = std::max(scale, 1.0), .ratio = is_float ? kAnyFiniteError : INFINITY};
}

double limit_for_change(double change_rms, const Noise& noise) { return kShareOfContrast * change_rms + noise.rms; }

double limit_for_contrast(double contrast_rms, double scale, const Noise& noise, const AllowanceTerms& terms) {
  // TF32's truncation and long float32 sums leave an error that has one sign.
  const double steady = std::max({2e-3, 2.5 * terms.roundoff, terms.tolerance / 5});
  return kShareOfContrast * contrast_rms + noise.rms + steady * scale;
}

}  // namespace kettlecorn
