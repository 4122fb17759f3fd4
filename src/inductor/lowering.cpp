#include "inductor/lowering.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "inductor/call.hpp"
#include "util/text.hpp"
#include "worker/call.hpp"

namespace kettlecorn::inductor {
namespace {

// Formulas for image sizes nest deeper with every layer, and lowering slows down with them. Beyond this many
// operators, or this many strided ones, each of which adds a division, only the batch varies.
constexpr std::size_t kMostOperatorsForAnySize = 100;
constexpr std::size_t kMostStridedForAnySize = 10;
// More conditions on sizes than this would make the candidate mostly checks.
constexpr std::size_t kMostConditionsForAnySize = 30;
constexpr std::size_t kLongestMessage = 400;

struct TraceRequest {
  std::string source;
  std::string entry_point;
  Precision precision = Precision::Fp32;
  bool train = false;
  bool other_mode = false;
  std::vector<std::vector<Shape>> trials;
  std::int64_t largest_constant = kLargestConstant;
  KC_FIELDS(source, entry_point, precision, train, other_mode, trials, largest_constant)
};

const WorkerCall<TraceRequest, Trace> kTrace("lower.trace");
KC_CALL(kGenerate, "lower.generate", std::string(bool copy_outputs, bool allows_tf32));
KC_CALL(kVariableSizes, "lower.variable_sizes", VariableSizes(bool batch_of_one));

Drop drop_for(const Failure& failure, DropReason if_raised) {
  const std::string message = shorten(one_line(failure.describe()), kLongestMessage);
  switch (failure.kind) {
    case Failure::Kind::Exception:
      return {failure.type == "MemoryError" ? DropReason::OutOfMemory : if_raised, message, failure.accident};
    case Failure::Kind::Timeout:
      return {DropReason::Timeout, "while compiling: " + message};
    case Failure::Kind::Memory:
      return {DropReason::OutOfMemory, "while compiling: " + message};
    default:
      return {DropReason::Crash, "while compiling: " + message, failure.accident};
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

Lowering::Lowering(Worker worker, Parser& parser, TaskSetup task, double timeout_seconds)
    : worker_(std::move(worker)), parser_(&parser), task_(std::move(task)), timeout_seconds_(timeout_seconds) {}

Outcome<Lowered> Lowering::run(Generality most, LeastBatch least) {
  // Only a call with real values shows whether a fixed graph can replace `forward`.
  Outcome<Trace> traced = trace({});
  if (const auto* drop = std::get_if<Drop>(&traced)) return *drop;
  const Trace fixed = std::get<Trace>(traced);
  generality_ = feasible(fixed, most);
  SizesToTry trials;
  if (generality_ != Generality::Fixed) {
    for (const Tensor& input : fixed.inputs) trials.push_back(sizes_to_try(input.shape, generality_));
    traced = trace_with_symbols(fixed, trials);
    if (const auto* drop = std::get_if<Drop>(&traced)) return *drop;
  }
  Trace chosen = std::get<Trace>(traced);
  // With symbols PyTorch decomposes some operators earlier, so these two come from the fixed trace.
  chosen.ops = fixed.ops;
  chosen.rearranges = fixed.rearranges;
  Outcome<Lowered> outcome = generate(std::move(chosen), least);
  auto* lowered = std::get_if<Lowered>(&outcome);
  if (lowered == nullptr || lowered->trace.mode_owners.empty() || depends_on_mode({}, fixed)) return outcome;
  // The task's own code may tell the modes apart only at other sizes.
  const bool may_at_other_sizes = generality_ != Generality::Fixed && fixed.task_reads_mode;
  if (!may_at_other_sizes || !depends_on_mode(trials, std::get<Trace>(traced))) lowered->trace.mode_owners.clear();
  return outcome;
}

double Lowering::seconds_left() const { return std::max(timeout_seconds_ - watch_.seconds(), 0.01); }

CallResult<Trace> Lowering::call_trace(const SizesToTry& trials, bool other_mode) {
  return worker_.call(kTrace,
                      {task_.source, task_.entry_point, task_.precision, task_.mode == Mode::Train, other_mode, trials},
                      seconds_left());
}

bool Lowering::depends_on_mode(const SizesToTry& trials, const Trace& trace) {
  const CallResult traced = call_trace(trials, true);
  if (traced.failure) return true;
  Trace other = traced.value();
  other.mode_owners = trace.mode_owners;
  other.task_reads_mode = trace.task_reads_mode;
  return json_of(other) != json_of(trace);
}

Outcome<Trace> Lowering::trace(const SizesToTry& trials) {
  const CallResult traced = call_trace(trials, false);
  if (traced.failure) return drop_for(*traced.failure, DropReason::TraceFailed);
  if (std::optional<Drop> obstacle = find_obstacle(traced.value())) return *obstacle;
  return traced.value();
}

Outcome<Trace> Lowering::trace_with_symbols(const Trace& fixed, const SizesToTry& trials) {
  Outcome<Trace> traced = trace(trials);
  const auto* symbolic = std::get_if<Trace>(&traced);
  if (symbolic == nullptr) return traced;
  if (symbolic->symbols.empty()) {
    generality_ = Generality::AnyBatch;  // so that the next attempt is Fixed: AnyBatch would fail in the same way
    return Drop{DropReason::TraceFailed, "the model fixes every size"};
  }
  const auto differs = [&](auto field) { return json_of(symbolic->*field) != json_of(fixed.*field); };
  if (differs(&Trace::inputs) || differs(&Trace::state) || differs(&Trace::mutated) || differs(&Trace::output) ||
      differs(&Trace::random_ops)) {
    return Drop{DropReason::TraceFailed, "symbolic sizes change what the call reads, writes or returns"};
  }
  return traced;
}

Outcome<Lowered> Lowering::generate(Trace trace, LeastBatch least) {
  // A model that only transposes or slices gets a kernel that moves the data.
  const bool copy_outputs = trace.ops.empty() && trace.rearranges;
  const CallResult generated = worker_.call(kGenerate, {copy_outputs, task_.allows_tf32}, seconds_left());
  if (generated.failure) return drop_for(*generated.failure, DropReason::LoweringFailed);
  syntax::Tree module = parser_->parse_valid(without_paths(generated.value()));
  if (!has_kernel(module)) {
    return Drop{DropReason::NoKernel, trace.ops.empty() ? "forward returns tensors that already exist"
                                                        : "no kernel comes of " + join(trace.ops, ", ")};
  }
  if (generality_ != Generality::Fixed) {
    const CallResult sizes = worker_.call(kVariableSizes, {least == LeastBatch::One}, seconds_left());
    if (sizes.failure) return drop_for(*sizes.failure, DropReason::LoweringFailed);
    trace.sizes = sizes.value();
    if (trace.sizes.free_symbols().empty()) return Drop{DropReason::LoweringFailed, "lowering fixes every size"};
    if (generality_ == Generality::AnySize && trace.sizes.conditions.size() > kMostConditionsForAnySize) {
      return Drop{DropReason::LoweringFailed, "its sizes have too many conditions"};
    }
  }
  return Lowered{std::move(trace), std::move(module)};
}

}  // namespace kettlecorn::inductor
