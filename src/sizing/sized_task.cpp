#include "sizing/sized_task.hpp"

#include <algorithm>

#include "mine/roles.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"

namespace kettlecorn::sizing {
namespace {

KC_CALL(kRun, "judge.cost.run", void(WorkerSetup setup));

// What PyTorch reaches on the target, for each millisecond: operations in TF32, and bytes.
constexpr double kOperations = 3e11;
constexpr double kBytes = 2.8e9;
constexpr double kFloatBytes = 4;

Load load_of(const Estimate& estimate) {
  const Cost cost = Cost::of(estimate);
  // An operator's operands and its result, beside a residual.
  Load load = {.bytes = cost.input_bytes + cost.output_bytes + cost.weight_bytes + 4 * cost.largest_bytes,
               .work = cost.work};
  for (const OperatorCall& call : estimate.operators) {
    const OperatorKind kind = kind_of_operator(call.name);
    if (kind == OperatorKind::Allocates) continue;
    double elements = 0;
    for (const Shape& shape : call.results) elements += element_count(shape);
    const double written = elements;
    for (const Shape& shape : call.shapes) {  // A lookup reads only the rows that it returns.
      elements += kind == OperatorKind::Rearranges ? std::min(written, element_count(shape)) : element_count(shape);
    }
    load.milliseconds += std::max(call.product_work() / kOperations, kFloatBytes * elements / kBytes);
    load.has_indices |= kind == OperatorKind::Rearranges;
    load.has_batch_norm |= contains(call.name, "batch_norm");
  }
  return load;
}

Use use_of(const std::string& name, bool is_argument, bool has_height) {
  using mine::Role;
  if (contains(to_lower(name), "batch")) return is_argument ? Use::Other : Use::Batch;
  const Role role = name == "width" && has_height ? Role::ImageSide : mine::role_of(name);
  if (role == Role::Width || role == Role::HiddenWidth) return Use::Width;
  if (role == Role::HeadWidth) return Use::HeadWidth;
  if (role == Role::Heads) return Use::Heads;
  if (role == Role::Classes) return Use::Classes;
  const bool is_side = role == Role::ImageSide || role == Role::ImageShape;
  if (!is_argument) {
    const bool is_axis = is_side || role == Role::Length || role == Role::Depth || role == Role::Frames;
    return is_axis || role == Role::Unknown ? Use::Axis : Use::Other;
  }
  return is_side ? Use::Side : role == Role::Length ? Use::Length : role == Role::Patch ? Use::Patch : Use::Other;
}

}  // namespace

template <class Value>
std::optional<Value> SizedTask::value_of(CallResult<Value> result) {
  if (result.failure && !worker_->alive()) failure_ = result.failure;
  return result.failure ? std::nullopt : std::optional(std::move(result).value());
}

SizedTask::SizedTask(const Task& task, Worker& worker, double seconds)
    : worker_(&worker), seconds_(seconds), setup_{.source = task.source(), .entry_point = task.entry_point()} {
  as_written_ = load_with({});
  const auto all = as_written_ ? value_of(size_globals(worker, setup_, false, seconds)) : std::nullopt;
  const auto of_inputs = all ? value_of(size_globals(worker, setup_, true, seconds)) : std::nullopt;
  if (!all || !of_inputs) return;
  const bool has_height = std::ranges::count(*all, "height", &Size::name) > 0;
  for (const Size& size : *all) {
    const bool is_argument = std::ranges::count(*of_inputs, size) == 0;
    const Use use = use_of(size.name, is_argument, has_height);
    globals_.push_back({size, size.is_sequence && use <= Use::Axis ? Use::Other : use, is_argument});
  }
  if (std::ranges::count(globals_, Use::Batch, &Global::use) > 0) return;
  const auto batch = std::ranges::find_if(
      globals_, [&](const Global& global) { return global.use == Use::Axis && global.size.values[0] == first_axis_; });
  if (batch != globals_.end()) batch->use = Use::Batch;
}

std::optional<Load> SizedTask::load_with(const std::vector<Size>& changed, bool train) {
  WorkerSetup setup = with_sizes(setup_, changed);
  setup.train = train;
  const auto estimate = failure_ ? std::nullopt : value_of(estimate_cost(*worker_, setup, seconds_));
  if (!estimate || !estimate->complete) return std::nullopt;
  const std::vector<Shape>& shapes = estimate->input_shapes;
  first_axis_ = shapes.empty() || shapes[0].empty() ? 0 : shapes[0][0];
  return load_of(*estimate);
}

bool SizedTask::runs_with(const std::vector<Size>& changed) {
  return !failure_ && value_of(worker_->call(kRun, {with_sizes(setup_, changed)}, seconds_));
}

uint64_t SizedTask::draw(std::string_view question, uint64_t choices) const {
  return hash64(question, hash64(setup_.source)) % choices;
}

std::vector<Size> merged(std::vector<Size> changed, const std::vector<Size>& more) {
  for (const Size& size : more) {
    const auto same = std::ranges::find(changed, size.name, &Size::name);
    (same != changed.end() ? *same : changed.emplace_back()) = size;
  }
  return changed;
}

Size with_value(Size size, int64_t value) {
  std::ranges::fill(size.values, value);
  return size;
}

}  // namespace kettlecorn::sizing
