#pragma once

#include "cli/run_flags.hpp"
#include "cluster/assignment.hpp"
#include "cluster/ray.hpp"

namespace kettlecorn {

// This process's part in a run on many machines. With nothing set, it does all of the work.
struct Role {
  std::optional<Shard> shard;      // it runs this shard
  std::optional<Assignment> node;  // Ray started it to run that shard
  std::optional<RayJob> ray;       // it hands the shards to Ray, and merges them
};

// The flags of the commands that can run on many machines.
struct ShardFlags {
  int64_t id = -1;
  int64_t count = 0;
  std::string address;

  void declare(Arguments& arguments);
  // On a node, also gives `run` the node's device, cores and seed. Throws a UserError if the flags contradict.
  Role role(RunOptions& run) const;
};

}  // namespace kettlecorn
