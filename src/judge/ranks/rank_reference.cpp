#include "judge/ranks/rank_reference.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace kettlecorn {
namespace {

constexpr int64_t kHighestCap = 16384;
constexpr int64_t kLowestCap = 32;
constexpr double kNoLimit = 1e18;
constexpr double kFloatBytes = 4;
// The inputs, outputs and copies that the reference and a candidate hold between them.
constexpr double kCopies = 4;
// What one rank may cache of its trials' inputs and outputs.
constexpr double kCachedBytesOnCpu = 256 << 20;
constexpr double kCachedBytesOnGpu = 1 << 30;

// For one draw of the inputs and one call, on one rank.
struct Limits {
  double largest = 0;  // the elements of one tensor
  double elements = kNoLimit;
  double operators = kNoLimit;
  double work = kNoLimit;  // checked here, and not by the worker
  KC_FIELDS(largest, elements, operators)
};
struct BuildRequest {
  WorkerSetup setup;
  Trial trial;
  int64_t cap = 0;
  Shape shape;
  bool cast = false;
  bool scale_columns = false;
  Limits limits;
  std::vector<std::string> products = product_operators();
  std::vector<std::string> activations = in_place_activations();
  KC_FIELDS(setup, trial, cap, shape, cast, scale_columns, limits, products, activations)
};
struct Measurement {
  int64_t largest_size = 0;  // of those that the cap applies to
  bool shrunk = false;
  bool fits = false;  // the rest is known only if it does
  double largest_tensor = 0;
  std::vector<OperatorCall> products;
  double tensor_bytes = 0;  // of the inputs and outputs
  bool takes_shape = false;
  bool same_inputs = false;  // on every rank
  KC_FIELDS(largest_size, shrunk, fits, largest_tensor, products, tensor_bytes, takes_shape, same_inputs)
};
KC_CALL(kStart, "judge.ranks.reference.start", void(WorkerSetup setup));
const WorkerCall<BuildRequest, Measurement> kBuild("judge.ranks.reference.build");

// The task at one cap. Each number is the largest of any rank.
struct Attempt {
  MaybeFinding problem;
  bool shrunk = false;
  int64_t largest_size = 0;
  double work = 0;
  double tensor_bytes = 0;
  double footprint = 0;
  bool takes_shape = false;
  bool same_inputs = false;
  bool float64_fits = false;

  bool is_too_large() const { return problem && problem->reason == Reason::TaskTooLarge; }
};

class RankReference : public Reference {
 public:
  RankReference(const Placement& placement, const Task& task, const JudgeOptions& options, Depth depth)
      : Reference(placement, task, options, depth) {
    analysis_.entry_point = {{"solution"}, "function", "solution"};
    analysis_.setup.entry_point = "solution";
    request_ = {.setup = analysis_.setup,
                .trial = own_trial(seed_),
                .shape = parse_shape(options.shape),
                .cast = options.precision_given};
  }

 private:
  MaybeFinding fit(TrialSettings& settings) override {
    const auto reservations = placement_.reserve(0);
    join();
    const Attempt found = find_cap();
    if (found.shrunk) analysis_.shrunk_to = fmt::format("sizes of at most {}", request_.cap);
    if (found.problem) return found.problem;
    if (!request_.shape.empty() && !found.takes_shape) {
      analysis_.notes.emplace_back("--shape is not used: `get_inputs` takes no `shape`");
    }
    if (found.same_inputs && placement_.ranks > 1) {
      analysis_.notes.emplace_back("the task gives every rank the same inputs, so they were made to differ");
    }
    analysis_.cost.work = found.work;
    analysis_.footprint = found.footprint;
    settings.has_products = found.work > 0;
    settings.float64_fits = found.float64_fits;
    settings.count = options_.trials;
    settings.cache =
        found.tensor_bytes * options_.trials <= (placement_.on_gpu() ? kCachedBytesOnGpu : kCachedBytesOnCpu);
    return std::nullopt;
  }

  MaybeFinding load() override { return workers_are_usable() ? std::nullopt : measure().problem; }

  bool make_output_vary() override {
    analysis_.notes.emplace_back("its output hardly changes, so the columns of its inputs were scaled unevenly");
    request_.scale_columns = true;
    return !measure().problem;
  }

  void join() {
    call(kStart, {analysis_.setup}).value();
    runner_->connect();
  }

  // Lowers the cap until a call is within the device's budget. The workers are left with the size that it returns.
  Attempt find_cap() {
    const bool on_gpu = placement_.on_gpu();
    const double memory = placement_.device().capacity() / (on_gpu ? placement_.ranks_per_device() : 1);
    const double largest = memory / kFloatBytes / kCopies;
    if (!options_.shrink) return attempt(0, {.largest = largest * kCopies});
    const Limits target = on_gpu ? Limits{.largest = largest, .work = 2e14}
                                 : Limits{.largest = 1 << 22, .elements = 1 << 24, .operators = 2000, .work = 4e9};
    int64_t sound_cap = 0;  // the lowest at which the task has not failed
    for (int64_t cap = 0;;) {
      Attempt found = attempt(cap, target);
      found.float64_fits = !on_gpu || found.footprint < largest;
      if (!found.problem || (cap == 0 && !found.is_too_large())) return found;
      if (!found.is_too_large()) break;
      sound_cap = cap;
      if (cap > 0 && found.largest_size <= kLowestCap) break;
      cap = cap == 0 ? kHighestCap
                     : std::max(kLowestCap, static_cast<int64_t>(std::bit_floor<uint64_t>(found.largest_size - 1)));
    }
    // It will shrink no further, so it is run if it can be at all.
    return attempt(sound_cap, {.largest = largest, .work = on_gpu ? 1e15 : 4e11});
  }

  Attempt attempt(int64_t cap, const Limits& limits) {
    request_.cap = cap;
    request_.limits = limits;
    return measure();
  }

  Attempt measure() {
    if (!workers_are_usable()) {
      start_workers();
      join();
    }
    const SharedGpuLock lock(placement_);
    const ReferenceReplies<Measurement> replies = call(kBuild, request_);
    Attempt all;
    bool fits = true;
    // One rank may exceed a limit alone and leave the others waiting, so their failures come second.
    for (const CallResult<Measurement>& reply : replies.by_rank) {
      if (reply.failure) continue;
      const Measurement& rank = reply.value();
      double work = 0;
      for (const OperatorCall& product : rank.products) work += product.product_work();
      fits &= rank.fits && work <= request_.limits.work;
      all.shrunk |= rank.shrunk;
      all.largest_size = std::max(all.largest_size, rank.largest_size);
      all.work = std::max(all.work, work);
      all.tensor_bytes = std::max(all.tensor_bytes, rank.tensor_bytes);
      all.footprint = std::max(all.footprint, kCopies * (rank.tensor_bytes + kFloatBytes * rank.largest_tensor));
      all.takes_shape = rank.takes_shape;
      all.same_inputs = rank.same_inputs;
    }
    if (!fits) {
      all.problem = Finding{
          Reason::TaskTooLarge,
          fmt::format("a rank needs a tensor of over {:.3g} elements or more than {:.3g} GFLOP, beyond this device",
                      request_.limits.largest, request_.limits.work / 1e9)};
    } else if (replies.failure) {
      all.problem = task_failure(*replies.failure);
    }
    return all;
  }

  BuildRequest request_;
};

}  // namespace

std::shared_ptr<Reference> make_rank_reference(const Placement& placement, const Task& task,
                                               const JudgeOptions& options, Depth depth) {
  return std::make_shared<RankReference>(placement, task, options, depth);
}

}  // namespace kettlecorn
