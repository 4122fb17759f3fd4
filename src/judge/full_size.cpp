#include "judge/full_size.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

// These do not depend on values. Without real values much else may fail, which says nothing of the candidate.
constexpr std::array kFaults = {Reason::TritonCompile, Reason::LaunchLimit, Reason::OutOfBounds, Reason::FalseHint,
                                Reason::Uninitialised};

Finding at_full_size(Reason reason, const std::string& message) {
  return {reason, "at the task's full size, " + message};
}

}  // namespace

FullSize assess_full_size(const DryRun& call, const std::vector<Trace>& traces) {
  if (call.depends_on_values) {
    return {.note =
                "at the task's full size it was checked with values that it read at the smaller size, and not for "
                "falling back on PyTorch"};
  }
  FullSize result;
  std::set<std::string> known;
  for (const Trace& trace : traces) {
    for (const Trace::Event& event : trace.events) known.insert(event.call.name);
  }
  for (const std::string& name : call.operators) {
    if (known.contains(name) || kind_of_operator(name) < OperatorKind::Rearranges) continue;
    result.strict = at_full_size(Reason::TorchDidWork, "it falls back on PyTorch's `" + name + "`");
  }
  if (call.kernels.empty()) {
    result.strict = result.mixed = at_full_size(Reason::NoKernelWork, "`forward` launches no kernel");
  }
  return result;
}

FullSize assess_full_size(const Finding& failure) {
  if (failure.accident) return {.fault = failure};
  if (std::ranges::count(kFaults, failure.reason) > 0) return {.fault = at_full_size(failure.reason, failure.message)};
  if (failure.reason == Reason::RefusesShrunkShape) return {.fault = at_full_size(Reason::Exception, failure.message)};
  return {.note = "the checks at the task's full size ended early: " + shorten(failure.message, 400)};
}

}  // namespace kettlecorn
