#pragma once

#include <deque>
#include <string>

#include "build/task_tables.hpp"
#include "run/division.hpp"
#include "sources/source.hpp"

namespace kettlecorn {

struct SourceShares {
  Division division;   // a group for each source
  std::string inputs;  // a hash that shards have in common only if they divide the same sources in the same way
};

// Decides, without fetching anything, which sources a shard reads and which of their classes it takes. `limit` is that
// of --limit.
SourceShares share_sources(const std::deque<Source>& sources, const TaskTables& tables, int64_t limit, Shard shard);

}  // namespace kettlecorn
