// Which node runs which shard, and what happens when either fails. It knows nothing of Ray.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace kettlecorn {

class ShardScheduler {
 public:
  static constexpr int kTriesOfShard = 5;
  static constexpr int kFailuresOfNode = 2;  // in a row

  struct Placement {
    std::string node;
    int64_t shard = 0;
  };

  explicit ShardScheduler(std::deque<int64_t> shards) : waiting_(std::move(shards)) {}

  // `unfinished` are the shards that an earlier run left on the node's disk.
  void ready(const std::string& node, std::set<int64_t> unfinished);
  // A waiting shard for an idle node, while there are both.
  std::optional<Placement> next();
  std::optional<int64_t> shard_on(const std::string& node) const;

  void succeeded(const std::string& node);
  // Its shard, if it has one, waits again.
  void failed(const std::string& node);
  // Likewise, and it gets no other until it is ready again.
  void lost(const std::string& node);
  void retire(const std::string& node) { nodes_[node].failures = kFailuresOfNode; }
  bool is_retired(const std::string& node) const;

  // Nothing is running or waiting.
  bool over() const { return waiting_.empty() && running() == 0; }
  int64_t running() const;
  int64_t given_up() const { return given_up_; }

 private:
  struct Node {
    bool ready = false;
    int failures = 0;
    std::optional<int64_t> shard;
    std::set<int64_t> unfinished;
  };

  std::map<std::string, Node> nodes_;
  std::deque<int64_t> waiting_;
  std::map<int64_t, int> tries_;
  int64_t given_up_ = 0;
};

}  // namespace kettlecorn
