// Sources in, a dataset out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "pipeline/run.hpp"

namespace kettlecorn {

struct BuildOptions {
  RunOptions run;
  std::vector<std::string> sources;
  fs::path synthetic_folder;
  fs::path benchmark;  // a task set to keep out of the rows
  int64_t limit = 0;   // of classes; zero for all
};

// Writes the datasets, their card and summary.json, and returns the totals as text for people. Throws a UserError, and
// leaves the folder's files as they were, if no source could be read.
std::string build_dataset(const BuildOptions& options);

}  // namespace kettlecorn
