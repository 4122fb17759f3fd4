#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "judge/operators.hpp"

namespace kettlecorn {

// How far one tensor is from another, as a worker measured it.
struct Distance {
  // Of the members of a batch that are much smaller than the rest, the one with the largest relative error.
  struct Member {
    double ratio = 0;  // its error over its rms, weighted down if it has few elements
    double error = 0;  // the same, unweighted
    double rms = 0;
    Shape place;  // its index on the axes that number the members, and -1 on the others
    KC_FIELDS(ratio, error, rms, place)
  };

  double ratio = 0;  // the largest |got - want| / (|want| + scale); infinite where integers, NaNs or infinities differ
  int64_t index = 0;
  double got = 0;
  double want = 0;
  bool poison = false;  // `got` is what fresh memory was filled with
  double beyond = 0;    // how many elements are above the limit that the worker was given
  double count = 0;
  double want_rms = 0;
  double error_rms = 0;
  double error_max = 0;
  double typical = 0;       // the rms without a few large errors
  double offset = 0;        // the mean error
  double along = 0;         // the signed rms of the part of the error that is a multiple of `want`
  double along_spread = 0;  // its standard error
  Member member;
  KC_FIELDS(ratio, index, got, want, poison, beyond, count, want_rms, error_rms, error_max, typical, offset, along,
            along_spread, member)

  // The part of the error that has one sign, less what chance would explain.
  double bias() const;
};

// One for each output; nothing if their shapes differ.
using Distances = std::optional<std::vector<Distance>>;
void append(Distances& all, const Distances& more);

// The error allowed in one output of one trial.
struct Allowance {
  enum class Excess { None, Element, Bias, Norm, Member, Unwritten, Contrast };

  double scale = 0;            // rms(ref), with a floor for outputs that are nearly zero
  double ratio = 0;            // for each element
  double outliers = INFINITY;  // how many elements may be off, where ties or rounding decide single ones
  double error_rms = INFINITY;
  double bias = INFINITY;
  double member = INFINITY;
  double change_limit = INFINITY;    // on the rms error of an input, from how much the call changes it
  double contrast_limit = INFINITY;  // on the rms error, from how much the outputs for two inputs differ

  Excess excess(const Distance& distance) const;
  // Above this ratio an element counts as off.
  double limit() const;
};

// Twice what rounding does to one output of the reference itself.
struct Noise {
  // The ratio above which an element is counted when noise is measured.
  static constexpr double kLimit = 0.1;

  double ratio = 0;
  double rms = 0;
  double typical = 0;
  double bias = 0;
  double member = 0;
  double outliers = 0;
  bool rare = true;  // few elements are above kLimit, as with a rare threshold or tie

  void add(const Distance& distance);
  // Takes the larger of each measure.
  void include(const Noise& other);
  // Whether each element can be held to a tolerance.
  bool is_small() const { return ratio <= 2 * kLimit; }
};

// What an allowance depends on besides the noise.
struct AllowanceTerms {
  double tolerance = 0;
  double roundoff = 0;  // of the task's 16-bit floats; 0 if it has none
  bool tf32 = false;
  bool has_products = false;
  bool own_inputs = false;  // or inputs so like them that the same ties are as rare
  bool constant_inputs = false;
  bool is_gradient = false;
  double gradient_rms = 0;  // which may be far below its scale
  double input_mean = 0;    // of inputs that were shifted away from zero

  // For one element, before any noise is added.
  double element_tolerance() const;
};

// Nothing if ties or rounding leave the output too arbitrary to compare with.
std::optional<Allowance> allow(bool is_float, double scale, const Noise& noise, const AllowanceTerms& terms);
// For such an output, where the trial may still show an overflow.
Allowance allow_any_finite(bool is_float, double scale);
// For an input that the reference changes by `change_rms`, which may be far less than the tolerance.
double limit_for_change(double change_rms, const Noise& noise);
// `contrast_rms` separates the reference's outputs for two inputs.
double limit_for_contrast(double contrast_rms, double scale, const Noise& noise, const AllowanceTerms& terms);

}  // namespace kettlecorn
