// Divides work among shards that cannot talk to each other: each computes the same division, and takes its part.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace kettlecorn {

inline constexpr int64_t kMaxShards = 100'000;

struct Shard {
  int64_t id = 0;
  int64_t count = 1;

  std::string name() const;  // "3-of-8"
};

// Items that cost something to open, once in each shard that takes any of them: a source's classes, a task's answers.
struct ItemGroup {
  int64_t items = 0;        // an estimate will do
  bool everywhere = false;  // deal it to all shards, whatever its size
};

// A large group is dealt to many shards and a small one to a single shard, so that each shard opens few groups and
// still has enough of them for their errors to even out.
class Division {
 public:
  // A group is cut into pieces of at most this share of a shard's work.
  static constexpr int64_t kPiecesPerShard = 16;

  Division(Shard shard, const std::vector<ItemGroup>& groups);

  bool opens(size_t group) const { return places_[group].turn >= 0; }
  bool takes(size_t group, int64_t item) const { return item % places_[group].sharers == places_[group].turn; }

 private:
  struct Place {
    int32_t sharers = 1;
    int32_t turn = -1;  // this shard's among them
  };

  std::vector<Place> places_;
};

}  // namespace kettlecorn
