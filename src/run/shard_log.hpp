// What a run leaves in its store for `merge`: which part of what it is, and whether it finished.
#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "judge/options.hpp"
#include "run/division.hpp"
#include "run/verdict_log.hpp"
#include "store/store.hpp"

namespace kettlecorn {

struct ShardRecord {
  std::optional<Shard> shard;  // nothing for a whole run
  bool finished = false;
  // Once it has finished:
  std::string plan;      // a hash of the inputs and options, which the shards of one run have in common
  std::string settings;  // JSON, as in the run's summary
};

// How a shard numbered the classes of a source that it read, its own and the other shards'.
struct SourceListing {
  int64_t source = 0;
  int64_t first = 0;
  int64_t classes = 0;
  std::string digest;  // of the commit, and of the classes' names, places and code
};

class ShardLog {
 public:
  // Marks the run as unfinished.
  ShardLog(Store& store, RunKind kind, std::optional<Shard> shard);

  void add(const SourceListing& listing);
  // `inputs` is a hash of what the whole run was given.
  void finish(const std::string& inputs, JudgeOptions options, const Json& settings);

 private:
  Store* store_;
  RunKind kind_;
  ShardRecord record_;
};

std::optional<ShardRecord> read_shard_record(StoreSnapshot& store, RunKind kind);
std::optional<ShardRecord> read_shard_record(Store& store, RunKind kind);
// Throws a UserError if the folder is another shard's.
void check_shard_folder(Store& store, RunKind kind, std::optional<Shard> shard);
void for_each_listing(StoreSnapshot& store, const std::function<void(const SourceListing&)>& visit);

// Adds the results of another store's jobs, so that a command on this one need not redo them. Returns the keys for
// which this one keeps another result: two runs of a job may differ, if it measures time or comes near a limit.
std::set<std::string> copy_results(StoreSnapshot& from, Store& to);

}  // namespace kettlecorn
