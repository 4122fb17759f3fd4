// The words of a ladder. Every figure in them was measured or counted.
#pragma once

#include "judge/counts.hpp"
#include "writer/techniques.hpp"

namespace kettlecorn::trajectories {

// What follows a correct answer: its time if it has one, its counts, and a request for a faster one.
std::string ladder_feedback(const Verdict& verdict, const WorkCounts& counts);

// What limited the last answer where the first decision applies, in the figures that its feedback gave, and what the
// next one changes.
std::string step_text(const std::vector<Decision>& decisions, const WorkCounts& before);

}  // namespace kettlecorn::trajectories
