#include "cluster/shard_scheduler.hpp"

#include <algorithm>
#include <utility>

namespace kettlecorn {

void ShardScheduler::ready(const std::string& node, std::set<int64_t> unfinished) {
  nodes_[node].ready = true;
  nodes_[node].unfinished = std::move(unfinished);
}

std::optional<ShardScheduler::Placement> ShardScheduler::next() {
  const auto unfinished_on = [](const Node& node, int64_t shard) { return node.unfinished.contains(shard); };
  const auto untouched = [&](int64_t shard) {
    return std::ranges::none_of(nodes_, [&](const auto& entry) { return unfinished_on(entry.second, shard); });
  };
  for (auto& [name, node] : nodes_) {
    if (waiting_.empty() || !node.ready || node.shard || is_retired(name)) continue;
    const Node& idle = node;
    auto chosen = std::ranges::find_if(waiting_, [&](int64_t shard) { return unfinished_on(idle, shard); });
    if (chosen == waiting_.end()) chosen = std::ranges::find_if(waiting_, untouched);
    if (chosen == waiting_.end()) chosen = waiting_.begin();
    const int64_t shard = *chosen;
    waiting_.erase(chosen);
    node.shard = shard;
    return Placement{name, shard};
  }
  return std::nullopt;
}

std::optional<int64_t> ShardScheduler::shard_on(const std::string& node) const {
  const auto found = nodes_.find(node);
  return found == nodes_.end() ? std::nullopt : found->second.shard;
}

void ShardScheduler::succeeded(const std::string& node) {
  nodes_[node].shard.reset();
  nodes_[node].failures = 0;
}

void ShardScheduler::failed(const std::string& node) {
  ++nodes_[node].failures;
  const std::optional<int64_t> shard = std::exchange(nodes_[node].shard, std::nullopt);
  if (!shard) return;
  nodes_[node].unfinished.erase(*shard);
  if (++tries_[*shard] < kTriesOfShard) {
    waiting_.push_back(*shard);
  } else {
    ++given_up_;
  }
}

void ShardScheduler::lost(const std::string& node) {
  failed(node);
  nodes_[node].ready = false;
  nodes_[node].unfinished.clear();
}

bool ShardScheduler::is_retired(const std::string& node) const {
  const auto found = nodes_.find(node);
  return found != nodes_.end() && found->second.failures >= kFailuresOfNode;
}

int64_t ShardScheduler::running() const {
  return std::ranges::count_if(nodes_, [](const auto& entry) { return entry.second.shard.has_value(); });
}

}  // namespace kettlecorn
