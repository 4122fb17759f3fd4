// Runs this process's command line on a Ray cluster, a shard at a time on each node.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "cluster/parts.hpp"
#include "run/run.hpp"
#include "sources/source.hpp"

namespace kettlecorn {

struct RayJob {
  std::string address;
  int64_t shards = 0;  // zero for the last run's number, or else a few for each node
  RunKind kind = RunKind::Build;
  RunOptions run;
  std::deque<Source> sources;
  std::vector<fs::path> inputs;  // the other files and folders that the shards read
};

// Holds the run folder until `merge`, which gets all the shards, has returned.
void run_on_ray(const RayJob& job, const std::function<void(const Parts&, Run&)>& merge);

}  // namespace kettlecorn
