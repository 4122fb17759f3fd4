#include "inductor/lowering.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "inductor/call.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn::inductor {
namespace {

// Formulas for image sizes nest deeper with every layer, and lowering slows down with them. Beyond this many
// operators, or this many strided ones, each of which adds a division, only the batch varies.
constexpr std::size_t kMostOperatorsForAnySize = 100;
constexpr std::size_t kMostStridedForAnySize = 10;
// More conditions on sizes than this would bury the kernels.
constexpr std::size_t kMostConditionsForAnySize = 30;
constexpr std::size_t kLongestMessage = 400;

Drop drop_for(const Failure& failure, DropReason if_raised) {
  const std::string message = shorten(one_line(failure.describe()), kLongestMessage);
  switch (failure.kind) {
    case Failure::Kind::Exception:
      return {failure.type == "MemoryError" ? DropReason::OutOfMemory : if_raised, message};
    case Failure::Kind::Timeout:
      return {DropReason::Timeout, "while compiling: " + message};
    case Failure::Kind::Memory:
      return {DropReason::OutOfMemory, "while compiling: " + message};
    default:
      return {DropReason::Crash, "while compiling: " + message};
  }
}

std::string without_paths(const std::string& inductor_module) {
  std::string text;
  for (const std::string_view line : split_lines(inductor_module)) {
    if (!line.starts_with("# kernel path:")) text += fmt::format("{}\n", line);
  }
  return text;
}

bool can_vary(const Trace& trace, Generality generality) {
  return std::ranges::any_of(trace.inputs, [&](const Tensor& input) {
    return std::ranges::any_of(sizes_to_try(input.shape, generality), [](const Shape& s) { return !s.empty(); });
  });
}

Generality feasible(const Trace& trace, Generality most) {
  const bool is_deep = trace.operator_count > kMostOperatorsForAnySize || trace.strided_count > kMostStridedForAnySize;
  if (most == Generality::AnySize && is_deep) most = Generality::AnyBatch;
  const bool has_work = !trace.ops.empty() || trace.rearranges;
  return has_work && can_vary(trace, most) ? most : Generality::Fixed;
}

}  // namespace

Lowering::Lowering(Worker worker, TaskSetup task, double timeout_seconds)
    : worker_(std::move(worker)), task_(std::move(task)), timeout_seconds_(timeout_seconds) {}

Outcome<Lowered> Lowering::run(Generality most, LeastBatch least) {
  try {
    // Only a call with real values shows whether any graph can stand for `forward`.
    Json reply;
    Json trials;
    Json symbolic_reply;
    Outcome<Trace> traced = trace(nullptr, reply);
    if (const auto* fixed = std::get_if<Trace>(&traced)) {
      generality_ = feasible(*fixed, most);
      if (generality_ != Generality::Fixed) traced = trace_with_symbols(*fixed, reply, trials, symbolic_reply);
    }
    if (const auto* drop = std::get_if<Drop>(&traced)) return *drop;
    Outcome<Lowered> outcome = generate(std::get<Trace>(std::move(traced)), least);
    auto* lowered = std::get_if<Lowered>(&outcome);
    if (lowered == nullptr || lowered->trace.mode_owners.empty() || depends_on_mode(nullptr, reply)) return outcome;
    // The task's own code may tell the modes apart only at other sizes.
    const bool may_at_other_sizes = generality_ != Generality::Fixed && reply.at("mode").at("read_by_task") == true;
    if (!may_at_other_sizes || !depends_on_mode(trials, symbolic_reply)) lowered->trace.mode_owners.clear();
    return outcome;
  } catch (const Json::exception& error) {
    return Drop{DropReason::Crash, fmt::format("the task disturbed its worker's reply: {}", error.what())};
  }
}

Reply Lowering::call(std::string_view method, const Json& arguments) {
  const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
  return worker_.call(method, arguments, std::max(timeout_seconds_ - spent.count(), 0.01));
}

Reply Lowering::call_trace(const Json& trials, bool other_mode) {
  return call("lower.trace", {{"source", task_.source},
                              {"entry_point", task_.entry_point},
                              {"largest_constant", kLargestConstant},
                              {"precision", kPrecisions.of(task_.precision)},
                              {"train", task_.mode == Mode::Train},
                              {"other_mode", other_mode},
                              {"trials", trials}});
}

bool Lowering::depends_on_mode(const Json& trials, const Json& reply) {
  const Reply traced = call_trace(trials, true);
  if (traced.failure) return true;
  Json other = traced.value();
  other["mode"] = reply.at("mode");
  return other != reply;
}

Outcome<Trace> Lowering::trace(const Json& trials, Json& reply) {
  const Reply traced = call_trace(trials, false);
  if (traced.failure) return drop_for(*traced.failure, DropReason::TraceFailed);
  reply = traced.value();
  Trace trace = read_trace(reply);
  if (std::optional<Drop> obstacle = find_obstacle(trace)) return *obstacle;
  return trace;
}

Outcome<Trace> Lowering::trace_with_symbols(const Trace& fixed, const Json& fixed_reply, Json& trials, Json& reply) {
  trials = Json::array();
  for (const Tensor& input : fixed.inputs) trials.push_back(sizes_to_try(input.shape, generality_));
  Outcome<Trace> traced = trace(trials, reply);
  auto* symbolic = std::get_if<Trace>(&traced);
  if (symbolic == nullptr) return traced;
  if (symbolic->symbols.empty()) {
    generality_ = Generality::AnyBatch;  // That would fail in the same way.
    return Drop{DropReason::TraceFailed, "the model fixes every size"};
  }
  for (const char* fact : {"inputs", "state", "mutated", "output", "random_ops"}) {
    if (reply.at(fact) != fixed_reply.at(fact)) {
      return Drop{DropReason::TraceFailed, fmt::format("symbolic sizes change the call's `{}`", fact)};
    }
  }
  // With symbols PyTorch takes some operators apart earlier.
  symbolic->ops = fixed.ops;
  symbolic->rearranges = fixed.rearranges;
  return traced;
}

Outcome<Lowered> Lowering::generate(Trace trace, LeastBatch least) {
  // A model that only transposes or slices gets a kernel that moves the data.
  const bool copy_outputs = trace.ops.empty() && trace.rearranges;
  const Reply generated = call("lower.generate", {{"copy_outputs", copy_outputs}});
  if (generated.failure) return drop_for(*generated.failure, DropReason::LoweringFailed);
  std::string module = without_paths(generated.value().get<std::string>());
  if (!has_kernel(module)) {
    return Drop{DropReason::NoKernel, trace.ops.empty() ? "forward returns tensors that already exist"
                                                        : "no kernel comes of " + join(trace.ops, ", ")};
  }
  if (generality_ != Generality::Fixed) {
    const Reply sizes = call("lower.variable_sizes", {{"batch_of_one", least == LeastBatch::One}});
    if (sizes.failure) return drop_for(*sizes.failure, DropReason::LoweringFailed);
    trace.sizes = read_variable_sizes(sizes.value());
    if (trace.sizes.free_symbols().empty()) return Drop{DropReason::LoweringFailed, "lowering fixes every size"};
    if (generality_ == Generality::AnySize && trace.sizes.conditions.size() > kMostConditionsForAnySize) {
      return Drop{DropReason::LoweringFailed, "its sizes have too many conditions"};
    }
  }
  return Lowered{std::move(trace), std::move(module)};
}

}  // namespace kettlecorn::inductor
