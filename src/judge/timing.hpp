#pragma once

#include <variant>

#include "judge/session.hpp"

namespace kettlecorn {

// Times a candidate that has passed its trials against the baseline, with the GPUs to themselves. Each round has fresh
// inputs, and the candidate learns only afterwards whether its outputs are checked. A round's time is that of its
// slowest rank.
std::variant<Timing, Finding> time_candidate(Session& session, const JudgeOptions& options);

double median(std::vector<double> values);

// Fills in the medians and the interval of the speedup.
Timing summarise_rounds(const std::vector<double>& reference_ms, const std::vector<double>& candidate_ms);

}  // namespace kettlecorn
