// Finds the run folders that a merge joins, and checks that they belong together.
#pragma once

#include <vector>

#include "run/shard_log.hpp"

namespace kettlecorn {

// Where the shards of an eval go, within the folder of its answers.
inline constexpr const char* kShardsFolder = "shards";

struct Part {
  fs::path folder;
  RunKind kind = RunKind::Build;
  ShardRecord record;

  // Throws a UserError unless the store is still that of the run that was found in it.
  void confirm(StoreSnapshot& store) const;
};

struct Parts {
  RunKind kind = RunKind::Build;
  std::vector<std::vector<Part>> runs;  // the shards of each, by id; only builds can be several
  int64_t missing = 0;                  // shards that are absent or unfinished, or were for an earlier merge
  std::string settings;                 // JSON: what all have in common, and all their devices
};

// Each folder is a run's or a shard's, or has shards' folders in it or in its shards/. Among several, one that holds
// both shards and their merged build stands for the build. Throws a UserError that says what to do if they do not
// belong together, or if a shard is missing and `partial` is false.
Parts find_parts(const std::vector<fs::path>& folders, bool partial);

}  // namespace kettlecorn
