#pragma once

#include "serve/episode_store.hpp"

namespace kettlecorn::env {

struct ReplayOptions {
  fs::path source;  // a run folder, or one file in it
  std::string task_id;
  bool only_solved = false;
  fs::path output;
  bool json = false;

  bool judge_again = false;
  Terms asked;
  std::function<bool(const std::string& term)> is_asked;  // the others stay the server's
  std::optional<Rules> rules;
  WorkerSettings workers;
  int jobs = 1;
};

// Writes the episodes as JSON Lines to the output, or with `json` to standard output, and else prints their totals.
// Returns how many steps an internal error left unjudged.
int64_t replay(const ReplayOptions& options);

}  // namespace kettlecorn::env
