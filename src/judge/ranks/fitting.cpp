#include "judge/ranks/fitting.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "judge/trials.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kHighestCap = 16384;
constexpr int64_t kLowestCap = 32;
constexpr double kNoLimit = 1e18;
constexpr double kFloatBytes = 4;
// The inputs, outputs and copies that the reference and a candidate hold between them.
constexpr double kCopies = 4;

// For one draw of the inputs and one call, on one rank.
struct Limits {
  double largest = 0;  // elements
  double elements = kNoLimit;
  double operators = kNoLimit;
  double work = 0;
};

struct Budgets {
  Limits target;  // within it, a task keeps its size; a larger one is shrunk to it
  Limits most;    // what is run if it will shrink no further
};

Budgets budgets_for(const Seating& seating) {
  const double memory = seating.site_of(0).capacity() / (seating.on_gpu() ? seating.ranks_for_each_site() : 1);
  const double largest = memory / kFloatBytes / kCopies;
  if (seating.on_gpu()) return {{.largest = largest, .work = 2e14}, {.largest = largest, .work = 1e15}};
  return {{.largest = 1 << 22, .elements = 1 << 24, .operators = 2000, .work = 4e9},
          {.largest = largest, .work = 4e11}};
}

struct Attempt {
  Fit fit;
  bool too_large = false;
  int64_t largest_size = 0;  // that the cap applied to
};

void add_rank(Fit& fit, const Json& found, double work) {
  const double bytes = found.at("input_bytes").get<double>() + found.at("output_bytes").get<double>();
  const double largest_bytes = kFloatBytes * found.at("largest").get<double>();
  fit.case_bytes = std::max(fit.case_bytes, bytes);
  fit.footprint = std::max(fit.footprint, kCopies * (bytes + largest_bytes));
  fit.work = std::max(fit.work, work);
  fit.takes_shape = found.at("takes_shape");
  fit.ranks_are_alike = found.at("alike");
}

Attempt attempt(const Survey& survey, int64_t cap, const Limits& limits) {
  const Json counted = {{"largest", limits.largest}, {"elements", limits.elements}, {"operators", limits.operators}};
  const ReferenceRanks::Replies replies = survey(
      {{"cap", cap}, {"limits", counted}, {"products", product_operators()}, {"activations", in_place_activations()}});
  Attempt result;
  for (const Reply& reply : replies.by_rank) {
    // One rank may pass a limit alone, and leave the others waiting.
    if (reply.failure) continue;
    const Json& found = reply.value();
    result.largest_size = std::max<int64_t>(result.largest_size, found.at("largest_size"));
    if (found.at("shrunk")) result.fit.cap = cap;
    result.too_large |= !found.at("fits");
    if (!found.at("fits")) continue;
    double work = 0;
    for (const Json& product : found.at("products")) work += OperatorCall::from_json(product).product_work();
    result.too_large |= work > limits.work;
    add_rank(result.fit, found, work);
  }
  if (result.too_large) {
    result.fit.objection = Finding{
        Reason::TaskTooLarge,
        fmt::format("a rank needs a tensor of over {:.3g} elements or more than {:.3g} GFLOP, beyond this device",
                    limits.largest, limits.work / 1e9)};
  } else if (replies.failure) {
    result.fit.objection = task_failure(*replies.failure);
    result.too_large = result.fit.objection->reason == Reason::TaskTooLarge;
  }
  return result;
}

}  // namespace

Fit fit_to_seating(const Survey& survey, const Seating& seating, bool may_shrink) {
  const Budgets budgets = budgets_for(seating);
  if (!may_shrink) return attempt(survey, 0, {.largest = budgets.most.largest * kCopies, .work = kNoLimit}).fit;
  int64_t sound_cap = 0;  // the lowest at which the task has not failed
  for (int64_t cap = 0; cap == 0 || cap >= kLowestCap;) {
    Attempt result = attempt(survey, cap, budgets.target);
    result.fit.is_light = !seating.on_gpu() || result.fit.footprint < budgets.most.largest;
    if (!result.fit.objection || (cap == 0 && !result.too_large)) return result.fit;
    if (!result.too_large) break;
    sound_cap = cap;
    if (cap > 0 && result.largest_size <= kLowestCap) break;
    cap = cap == 0 ? kHighestCap
                   : std::max(kLowestCap, static_cast<int64_t>(std::bit_floor<uint64_t>(result.largest_size - 1)));
  }
  return attempt(survey, sound_cap, budgets.most).fit;
}

}  // namespace kettlecorn
