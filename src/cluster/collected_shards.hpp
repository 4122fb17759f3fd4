#pragma once

#include <string>
#include <vector>

#include "run/division.hpp"
#include "store/store.hpp"

namespace kettlecorn {

// The stores that nodes have sent back to a run folder. Until they have been merged, the same command passes over their
// shards. After that it runs every shard again, starting from its store, as a run on one machine would look again.
class CollectedShards {
 public:
  // `command` is a hash of all that the shards depend on. With `count` zero it is the last run's, or else `usual`.
  CollectedShards(Store& store, const std::string& command, int64_t count, int64_t usual);

  // A unique name for this run's folders on the nodes' disks.
  const std::string& name() const { return name_; }
  int64_t count() const { return count_; }
  fs::path folder(int64_t shard) const;

  bool has(int64_t shard) const;
  void add(int64_t shard);
  void close();

 private:
  void save();

  Store* store_;
  std::string name_;
  int64_t count_ = 0;
  int64_t round_ = 0;
  std::string run_id_;
};

// Changes when any of these files, or any Python file in these folders, does.
std::string stamp_files(const std::vector<fs::path>& paths);

}  // namespace kettlecorn
