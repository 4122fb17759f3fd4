// Sources in, a dataset out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "run/division.hpp"
#include "run/run.hpp"
#include "sources/source.hpp"

namespace kettlecorn {

struct BuildOptions {
  RunOptions run;
  std::vector<std::string> sources;
  fs::path synthetic_folder;
  fs::path benchmark;            // a task set to keep out of the rows
  bool keep_benchmarks = false;  // leave KernelBench's tasks among the rows
  int64_t limit = 0;             // of classes; zero for all
  std::string generator = "auto";
  std::vector<Precision> precisions = {Precision::Fp32};  // a class gets a pair for each
  bool is_large = false;
  bool functions = false;       // mine functions on tensors too
  bool fetch_packages = false;  // take code from the packages that are not installed
  bool tune = false;            // choose launches by measuring, and time the pairs
  bool prune = false;           // remove the folder's classes that this command does not reach
  std::optional<Shard> shard;
  bool store_only = false;  // leave filtering and writing to a merge
};

// `sources` with their lists expanded, then `synthetic_folder`. Throws a UserError if there is none.
std::deque<Source> list_sources(const BuildOptions& options);

// Writes the datasets, their card and summary.json, and returns the totals as text for people. Throws a UserError, and
// leaves the folder as it was, if no source could be read.
std::string build_dataset(const BuildOptions& options, std::deque<Source> sources);

}  // namespace kettlecorn
