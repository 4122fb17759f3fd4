// Joins shards into what one machine would have written. Nothing is mined, compiled or judged again.
#pragma once

#include "cluster/parts.hpp"
#include "eval/evaluate.hpp"
#include "run/run.hpp"
#include "trajectories/output.hpp"

namespace kettlecorn {

struct MergeOptions {
  RunOptions run;
  fs::path benchmark;  // for a build: a task set to keep out of the rows, in place of the shards' own
  bool keep_benchmarks = false;
  fs::path compare;      // for an eval
  bool partial = false;  // go on without the classes of a shard that is missing, or that could not read a source
  bool prune = false;    // remove the rows or verdicts of the folder that the parts lack
  bool json = false;
};

// Finds duplicates among all the rows, and writes what build_dataset() does. Returns the totals as text for people.
std::string merge_builds(const Parts& parts, Run& run, const MergeOptions& options);

EvalReport merge_evals(const Parts& parts, Store& store, const MergeOptions& options);

// Prints and returns what audit_dataset() does.
int64_t merge_audits(const Parts& parts, Store& store, const MergeOptions& options);

trajectories::Report merge_trajectories(const Parts& parts, Store& store);

}  // namespace kettlecorn
