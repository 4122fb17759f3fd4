#include "mine/side_search.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "mine/repairs.hpp"

namespace kettlecorn::mine {
namespace {

constexpr int kMostTries = 9;

// The integer between these that has the most factors of two.
std::int64_t roundest(double low, double high) {
  for (std::int64_t step = 1 << 12; step > 1; step /= 2) {
    const auto multiple = static_cast<std::int64_t>(std::ceil(low / static_cast<double>(step))) * step;
    if (static_cast<double>(multiple) <= high) return multiple;
  }
  return std::llround((low + high) / 2);
}

bool flattens(const Trial& trial) {
  static const NameSet kOperations = {"__matmul__", "addmm",   "bmm",  "einsum", "linear", "matmul",
                                      "mm",         "reshape", "view", "add",    "mul",    "layer_norm"};
  return kOperations.contains(trial.operation) && !trial.is_width_fixed;
}

}  // namespace

std::optional<SideSearch> SideSearch::start(const InputGuesser& guesser, const Plan& plan, const Trial& trial) {
  const Diagnosis diagnosis = diagnose(trial);
  const bool is_small = diagnosis.symptom == Symptom::TooSmall;
  if (trial.stage != Trial::Stage::Call ||
      (!is_small && (!flattens(trial) || diagnosis.mismatches.empty() || trial.places == 0)))
    return std::nullopt;
  Values inputs = *plan.inputs;
  std::vector<std::vector<std::size_t>> axes;
  std::size_t most = 0;
  for (const Value* input : tensors_in(inputs)) {
    std::vector<std::size_t>& free = axes.emplace_back(guesser.free_axes(*input));
    if (is_small && input->shape.size() == 5 && free.size() == 2) free.insert(free.begin(), free.front() - 1);
    if (is_small && input->shape.size() == 2) free = {1};
    most = std::max(most, free.size());
  }
  for (std::vector<std::size_t>& free : axes) free.resize(free.size() == most ? most : 0);
  if (most == 0 || (most == 1 && !is_small && trial.uses.empty())) return std::nullopt;
  return SideSearch(plan, trial, std::move(axes));
}

SideSearch::SideSearch(Plan plan, Trial trial, std::vector<std::vector<std::size_t>> axes)
    : plan_(std::move(plan)), failure_(std::move(trial)), axes_(std::move(axes)) {
  const std::vector<Value*> tensors = tensors_in(*plan_.inputs);
  for (std::size_t index = 0; index < tensors.size() && side_count_ == 0; ++index) {
    side_count_ = axes_[index].size();
    double area = 1;
    for (const std::size_t axis : axes_[index]) area *= static_cast<double>(tensors[index]->shape[axis]);
    first_side_ = side_ = std::pow(area, 1.0 / static_cast<double>(std::max<std::size_t>(side_count_, 1)));
  }
  const Diagnosis diagnosis = diagnose(failure_);
  if (diagnosis.symptom == Symptom::TooSmall) {
    low_ = {side_ * 0.8};
    return;
  }
  wanted_ = static_cast<double>(diagnosis.mismatches.front().second);
  const auto met = static_cast<double>(diagnosis.mismatches.front().first);
  (met < wanted_ ? low_ : high_) = {side_, met};
}

// A flattened size grows with a power of the side, so its root is close to linear.
double SideSearch::estimate() const {
  const auto root = [&](double size) { return std::pow(size, 1.0 / static_cast<double>(side_count_)); };
  if (low_.met > 0 && high_.met > 0)
    return std::lerp(low_.side, high_.side, (root(wanted_) - root(low_.met)) / (root(high_.met) - root(low_.met)));
  if (low_.side > 0 && high_.side > 0) return std::sqrt(low_.side * high_.side);
  if (high_.side > 0) return high_.side * root(wanted_ / high_.met);
  return low_.side * (low_.met > 0 ? std::clamp(root(wanted_ / low_.met), 1.15, 8.0) : side_count_ == 1 ? 4 : 1.8);
}

std::optional<Plan> SideSearch::next() {
  const double middle = estimate();
  const double least = std::max(middle * 0.88, std::floor(low_.side) + 1);
  const double most = high_.side > 0 ? std::min(middle * 1.14, std::ceil(high_.side) - 1) : middle * 1.14;
  // If no square fits, an upright image of the area between two of them may.
  constexpr std::array kAspects = {1.0, 1.15, 1.33, 2.0};
  const bool is_closed = high_.side > 0 && std::ceil(high_.side) - std::floor(low_.side) < 2;
  if (is_closed || aspect_ > 0) ++aspect_;
  if (aspect_ > 0 ? aspect_ == kAspects.size() || side_count_ != 2 || low_.met == 0 : ++tries_ > kMostTries)
    return std::nullopt;
  if (aspect_ == 0)
    side_ = static_cast<double>(least <= most ? roundest(least, most) : std::llround(least > middle ? least : most));
  Plan plan = plan_;
  const std::vector<Value*> tensors = tensors_in(*plan.inputs);
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    double area = 1;
    for (const std::size_t axis : axes_[index]) area *= static_cast<double>(tensors[index]->shape[axis]);
    const double scale = std::pow(area, 1.0 / static_cast<double>(side_count_)) / first_side_;
    for (const std::size_t axis : axes_[index]) {
      const double stretch = std::pow(kAspects[aspect_], axis == axes_[index].front() ? 0.5 : -0.5);
      tensors[index]->shape[axis] = std::max(std::llround(side_ * scale * stretch), 1LL);
    }
  }
  return has_valid_sizes(*plan.inputs) ? std::optional(plan) : std::nullopt;
}

bool SideSearch::note(const Trial& trial) {
  const Diagnosis diagnosis = diagnose(trial);
  if (aspect_ > 0) return !trial.got_further_than(failure_);
  if (diagnosis.symptom == Symptom::TooSmall) {
    low_ = {side_};
    return true;
  }
  if (diagnosis.symptom == Symptom::TooLarge) {
    high_ = {side_};
    return low_.side > 0;
  }
  if (diagnosis.mismatches.empty() || !flattens(trial)) return false;
  auto [met, wanted] = diagnosis.mismatches.front();
  if (wanted_ == 0) {
    failure_ = trial;
    wanted_ = static_cast<double>(wanted);
  } else if (trial.lines != failure_.lines || trial.places != failure_.places) {
    return false;
  }
  if (const auto [first_met, first_wanted] = diagnose(failure_).mismatches.front();
      met == first_met && wanted != first_wanted) {
    // It is the other of the two sizes that follows the sides.
    if (std::exchange(wanted_, static_cast<double>(met)) != static_cast<double>(met)) {
      low_ = high_ = {};
      (first_wanted < met ? low_ : high_) = {first_side_, static_cast<double>(first_wanted)};
    }
    std::swap(met, wanted);
  }
  Bound& bound = met < wanted ? low_ : high_;
  const bool is_unmoved =
      bound.met == static_cast<double>(met) && (side_ > 3 * bound.side || 3 * side_ < bound.side) && side_ > 64;
  if (bound.side == 0 || (side_ > bound.side) == (met < wanted)) bound = {side_, static_cast<double>(met)};
  return static_cast<double>(wanted) == wanted_ && !is_unmoved;
}

}  // namespace kettlecorn::mine
