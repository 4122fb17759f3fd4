#include "judge/error_pattern.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

using Kind = ErrorPattern::Guess::Kind;

constexpr double kExplained = 0.3;  // the most that a guess may leave of the error
constexpr double kChance = 1e-3;    // that scattered errors would look as confined
constexpr double kFewElements = 8;  // any guess may fit fewer
constexpr int64_t kLongestPeriod = 1024;

bool is_beyond_chance(double share, double draws) { return std::pow(share, draws) < kChance; }

// ". The errors lie in output[:, 992:1000], at the end of axis 1"
std::string describe_range(const OutputNode& output, const ErrorPattern& pattern) {
  const Shape shape = output.shape.value_or(Shape());
  std::vector<std::string> slices;
  std::string tail;
  bool confined = false;
  for (size_t axis = 0; axis < std::min(shape.size(), pattern.axes.size()); ++axis) {
    const int64_t first = pattern.axes[axis].indices.at(0);
    const int64_t end = pattern.axes[axis].last + 1;
    const double share = static_cast<double>(end - first) / static_cast<double>(shape[axis]);
    if (!is_beyond_chance(share, pattern.count)) {
      slices.emplace_back(":");
      continue;
    }
    confined = true;
    slices.push_back(end - first == 1 ? std::to_string(first) : fmt::format("{}:{}", first, end));
    if (end == shape[axis]) tail = fmt::format(", at the end of axis {}: check masks, loops and the grid", axis);
  }
  return confined ? fmt::format(". The errors lie in {}[{}]{}", output.path, join(slices, ", "), tail) : "";
}

// ". They are where the index on axis 1, modulo 64, is 32 to 63"
std::string describe_period(const ErrorPattern& pattern) {
  double least_share = 1;
  std::string text;
  for (size_t axis = 0; axis < pattern.axes.size(); ++axis) {
    const Shape& indices = pattern.axes[axis].indices;
    for (int64_t period = 2; period <= std::min(kLongestPeriod, indices.back() - indices.front()); period *= 2) {
      const auto [low, high] = std::ranges::minmax(indices, {}, [&](int64_t index) { return index % period; });
      const int64_t width = high % period - low % period + 1;
      const double share = static_cast<double>(width) / static_cast<double>(period);
      if (share >= least_share || share > 0.75 || !is_beyond_chance(share, static_cast<double>(indices.size() - 1))) {
        continue;
      }
      least_share = share;
      text = fmt::format(". Only where the index on axis {}, modulo {}, is {}{} is anything wrong", axis, period,
                         low % period, width > 1 ? fmt::format(" to {}", high % period) : "");
    }
  }
  return text;
}

std::string describe_guess(const ErrorPattern::Guess& guess) {
  if (guess.kind == Kind::Misread) {
    return fmt::format(". It is what the reference gives with {} transposed: check that tensor's strides", guess.name);
  }
  if (guess.kind == Kind::Transposed) {
    return fmt::format(". It is the right answer with axes {} and {} transposed", guess.axis, guess.other);
  }
  if (guess.kind == Kind::Shifted) {
    return fmt::format(". It is the right answer moved one place {} on axis {}", guess.value > 0 ? "later" : "earlier",
                       guess.axis);
  }
  const bool is_factor = guess.kind == Kind::Factor;
  if (guess.axis >= 0) {
    return fmt::format(". It is off by {} that {} axis {}", is_factor ? "a factor" : "an offset",
                       guess.varies ? "depends only on the index on" : "stays the same along", guess.axis);
  }
  return is_factor ? fmt::format(". It is the right answer times a constant factor of {:.4g}", guess.value)
                   : fmt::format(". It is the right answer plus a constant offset of {:.4g}", guess.value);
}

// A guess with a number for each row fits more easily, so it comes second.
const ErrorPattern::Guess* best_guess(const ErrorPattern& pattern) {
  const auto rank = [](const ErrorPattern::Guess& guess) {
    const bool is_flexible = guess.axis >= 0 && (guess.kind == Kind::Factor || guess.kind == Kind::Offset);
    return std::tuple(!(guess.residual < kExplained), is_flexible, guess.residual);
  };
  const auto best = std::ranges::min_element(pattern.guesses, {}, rank);
  const bool has_enough = pattern.count == 0 || pattern.count >= kFewElements;
  return has_enough && best != pattern.guesses.end() && best->residual < kExplained ? &*best : nullptr;
}

}  // namespace

std::string describe_pattern(const OutputNode& output, const ErrorPattern& pattern) {
  const std::string places = describe_range(output, pattern) + describe_period(pattern);
  if (pattern.count > 1 && pattern.zeros == pattern.count) return places + ". Every wrong element is 0";
  const ErrorPattern::Guess* guess = best_guess(pattern);
  // Errors in one row are also a factor, or an offset, that depends on the row.
  const bool says_more = guess != nullptr && (places.empty() || guess->axis < 0 || guess->kind == Kind::Transposed);
  return says_more ? describe_guess(*guess) : places;
}

}  // namespace kettlecorn
