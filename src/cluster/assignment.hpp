// What a node of a Ray cluster is told, beside the user's own command line, to run one shard of it.
#pragma once

#include <deque>
#include <optional>

#include "judge/options.hpp"
#include "run/division.hpp"
#include "sources/source.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn {

struct Assignment {
  Shard shard;
  Device device = Device::Cpu;
  int cores = 1;
  uint64_t seed = 0;
  std::filesystem::path folder;  // the node chooses it
  std::deque<Source> sources;    // of a build, so that the node needs none of its lists
};

// An assignment travels in two halves, since all shards have the same sources.
Json assignment_to_json(const Assignment& assignment);
Json sources_to_json(const std::deque<Source>& sources);

// The assignment of this process, if a node started it; it then ends when the node's process does. Throws a UserError
// if a source is on a disk that this node does not have.
std::optional<Assignment> accept_assignment();

}  // namespace kettlecorn
