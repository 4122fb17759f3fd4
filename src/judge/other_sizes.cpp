#include "judge/other_sizes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "util/accident.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

// What becomes of a kernel that has no masks, or states that it needs none, because the task's sizes are whole
// numbers of its tiles.
constexpr std::array kSignsOfMisalignment = {Reason::Values,      Reason::Insensitive,   Reason::Uninitialised,
                                             Reason::OutOfBounds, Reason::Race,          Reason::RefusesShrunkShape,
                                             Reason::FalseHint,   Reason::TritonCompile, Reason::DeviceAssertion};

// A right kernel may be too slow or too large for the CPU at a long size, or refuse the short ones beside it.
bool decides(const Finding& finding) {
  const Status status = status_of(finding.reason);
  if (status == Status::Timeout) return finding.reason == Reason::EndlessKernel;
  return status != Status::Unsupported && status != Status::BadTask && finding.reason != Reason::OutOfMemory;
}

std::string name_of(const Shrunk& sizes) {
  return sizes.changed.empty() ? "at its full size" : "shrunk to " + describe_knobs(sizes.changed);
}

}  // namespace

Objection OtherSizes::try_briefly(const Shrunk& sizes) {
  const Finding found = despite_accidents([&] { return try_once(sizes).value_or(Finding{Reason::Passed, ""}); });
  return found.reason == Reason::Passed ? Objection() : found;
}

Objection OtherSizes::try_once(const Shrunk& sizes) {
  const std::shared_ptr<Reference> reference = shrunk_.at(sizes, Depth::Brief);
  const Study& study = reference->study();
  if (study.objection) return study.objection;
  Session session(*reference, extensions_, candidate_, options_);
  Objection objection = session.start();
  for (const Trial& trial : study.plan.trials) {
    if (!objection) objection = session.run_trial(trial, trial.index == 0);
  }
  return objection;
}

std::shared_ptr<Reference> OtherSizes::aligned_after(const Finding& failure) {
  if (std::ranges::count(kSignsOfMisalignment, failure.reason) == 0) return nullptr;
  const std::optional<Shrunk>& sizes = shrunk_.realigned();
  if (!sizes || try_briefly(*sizes)) return nullptr;
  return shrunk_.at(*sizes, shrunk_.depth());
}

Objection OtherSizes::try_full_lengths(std::vector<std::string>& notes) {
  for (const auto& [sizes, needs_control, control] : shrunk_.lengthened()) {
    Objection objection = try_briefly(sizes);
    if (objection && status_of(objection->reason) == Status::InternalError) return objection;
    if (!objection) {
      notes.push_back("it also passed with the task " + name_of(sizes));
    } else if (!decides(*objection)) {
      notes.push_back(
          fmt::format("it could not be tried with the task {}: {}", name_of(sizes), shorten(objection->message, 300)));
    } else if (needs_control && (!control || try_briefly(*control))) {
      notes.push_back(fmt::format("it failed with the task {}, which the smaller of these sizes may explain: {}",
                                  name_of(sizes), shorten(objection->message, 300)));
    } else {
      objection->message += fmt::format(" (the task was {}; shrunk to {}, it passes)", name_of(sizes),
                                        describe_knobs(shrunk_.study().shrunk));
      return objection;
    }
  }
  return std::nullopt;
}

}  // namespace kettlecorn
