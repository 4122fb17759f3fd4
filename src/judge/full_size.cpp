#include "judge/full_size.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "util/json.hpp"

namespace kettlecorn {
namespace {

constexpr std::array<int64_t, 3> kGridLimits = {(int64_t{1} << 31) - 1, 65535, 65535};

Finding at_full_size(Reason reason, const std::string& message) {
  return {reason, "at the task's full size, " + message};
}

Objection check_grid(const Json& launch) {
  const Shape grid = launch.at("grid");
  for (size_t axis = 0; axis < std::min(grid.size(), kGridLimits.size()); ++axis) {
    if (grid[axis] <= kGridLimits[axis]) continue;
    return at_full_size(Reason::LaunchLimit,
                        fmt::format("`{}` has the grid {}, and a GPU allows {} programs on axis {}",
                                    launch.at("name").get<std::string>(), shape_text(grid), kGridLimits[axis], axis));
  }
  return std::nullopt;
}

}  // namespace

FullSize assess_full_size(const Json& call, const std::vector<Trace>& traces) {
  FullSize result;
  for (const Json& launch : call.at("launches")) {
    if (!result.fault) result.fault = check_grid(launch);
  }
  std::set<std::string> known;
  for (const Trace& trace : traces) {
    for (const Trace::Event& event : trace.events) known.insert(event.call.name);
  }
  for (const std::string name : call.at("operators")) {
    if (known.contains(name) || kind_of_operator(name) < OperatorKind::Rearranges) continue;
    result.strict = at_full_size(Reason::TorchDidWork, "it falls back on PyTorch's `" + name + "`");
  }
  if (call.at("launches").empty()) {
    result.strict = result.mixed = at_full_size(Reason::NoKernelWork, "`forward` launches no kernel");
  }
  return result;
}

FullSize assess_full_size(const Finding& failure) {
  if (failure.reason == Reason::TritonCompile) return {.fault = at_full_size(failure.reason, failure.message)};
  if (failure.reason == Reason::RefusesShrunkShape) return {.fault = at_full_size(Reason::Exception, failure.message)};
  return {};  // without real values much may fail, which says nothing of the candidate
}

}  // namespace kettlecorn
