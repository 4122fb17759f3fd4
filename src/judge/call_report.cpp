#include "judge/call_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "judge/feedback.hpp"
#include "util/text.hpp"

namespace kettlecorn {

MaybeFinding check_patches(const std::vector<std::string>& replaced) {
  if (replaced.empty()) return std::nullopt;
  return Finding{Reason::Tampering, "it replaces " + quoted_list(replaced)};
}

MaybeFinding check_side_effects(const CallReport& report, const std::vector<int>& changed_inputs,
                                std::string_view function) {
  if (auto finding = check_patches(report.replaced)) return finding;
  if (report.threads > 0) {
    return Finding{Reason::BackgroundThread,
                   fmt::format("a thread that it started is still running when `{}` returns", function)};
  }
  if (!report.stray_writes.empty()) {
    const auto& [tensor, side, bytes] = report.stray_writes.front();
    return Finding{Reason::OutOfBounds, fmt::format("a kernel wrote to {} bytes {}: check its masks", bytes,
                                                    shorten(side + " " + tensor, 200))};
  }
  if (report.changed_output_gradient) {
    return Finding{Reason::InputChanged,
                   "it writes to an output gradient, which other layers may still need: use a new tensor"};
  }
  for (const int input : report.changed_inputs) {
    if (std::ranges::count(changed_inputs, input) == 0) {
      return Finding{Reason::InputChanged,
                     fmt::format("it writes to input {}, which the reference leaves alone: use a new tensor", input)};
    }
  }
  return std::nullopt;
}

}  // namespace kettlecorn
