// Scores by level, for people and as JSON.
#pragma once

#include <string>
#include <vector>

#include "run/scores.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn {

// One way of scoring a list of tasks: a run by one judge.
struct Scoring {
  std::string title;
  std::vector<TaskAttempts> tasks;
  bool timing = false;
};

// A table for each level, with a column for each scoring. Where tasks were shrunk, the first scoring also gets columns
// for its answered tasks at full size and shrunk.
std::string format_scores(const std::vector<Scoring>& scorings, const std::vector<int>& ks);

// An array with an object for each level.
Json scores_by_level(const Scoring& scoring, const std::vector<int>& ks);

}  // namespace kettlecorn
