#include "run/division.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <queue>

namespace kettlecorn {

std::string Shard::name() const { return fmt::format("{}-of-{}", id, count); }

Division::Division(Shard shard, const std::vector<ItemGroup>& groups) : places_(groups.size()) {
  using Load = std::pair<int64_t, int64_t>;  // items so far, and the shard
  std::priority_queue<Load, std::vector<Load>, std::greater<>> idlest;
  for (int64_t id = 0; id < shard.count; ++id) idlest.emplace(0, id);
  int64_t total = 1;
  for (const ItemGroup& group : groups) total += group.everywhere ? 0 : group.items;

  for (size_t index = 0; index < groups.size(); ++index) {
    const ItemGroup& group = groups[index];
    const int64_t pieces = group.items * shard.count * kPiecesPerShard / total + 1;
    const int64_t sharers = group.everywhere ? shard.count : std::min(pieces, shard.count);
    places_[index].sharers = static_cast<int32_t>(sharers);
    std::vector<Load> chosen;
    for (int32_t turn = 0; turn < sharers; ++turn) {
      const auto [load, id] = idlest.top();
      idlest.pop();
      if (id == shard.id) places_[index].turn = turn;
      chosen.emplace_back(load + (group.items + sharers - 1 - turn) / sharers, id);
    }
    for (const Load& load : chosen) idlest.push(load);
  }
}

}  // namespace kettlecorn
