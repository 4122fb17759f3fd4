#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "judge/reasons.hpp"
#include "util/fields.hpp"

namespace kettlecorn {

// One rank's call of a collective, a send or a receive.
struct CollectiveCall {
  int64_t number = 0;  // rises with each of the rank's calls
  std::string name;
  std::string group;
  std::vector<int> members;  // of the group
  int peer = -1;             // the root, or the other end, by its place among the members
  int tag = 0;
  std::string reduction;          // such as "sum of float32"
  std::vector<int64_t> sends;     // bytes, to each member
  std::vector<int64_t> receives;  // from each
  int64_t bytes = 0;              // that the rank hands over
  int line = 0;
  KC_FIELDS(number, name, group, members, peer, tag, reduction, sends, receives, bytes, line)

  // "`all_reduce` on line 12"
  std::string describe() const;
};

// The collectives of one call on every rank, paired as NCCL pairs them: in order, within each group.
class CollectiveMatcher {
 public:
  explicit CollectiveMatcher(int ranks) : posted_(ranks), waits_(ranks) {}

  // An invalid call is ignored, since a candidate can write to its log.
  void post(int rank, CollectiveCall call);
  // A number that the rank has not posted ends its wait.
  void wait(int rank, int64_t number) { waits_.at(rank) = number; }

  // The first two calls that were paired and do not agree.
  const MaybeFinding& mismatch() const { return mismatch_; }
  // Once every rank has returned: a call that another rank never made.
  MaybeFinding leftover() const;

  // What the rank is waiting in, or null.
  const CollectiveCall* awaited(int rank) const;
  // The ranks that have yet to join that.
  std::vector<int> awaited_ranks(int rank) const;

  std::vector<CollectiveUse> totals() const;

 private:
  // The calls that are paired with one another: a group's collectives, or the sends and receives between two ranks.
  struct Route {
    std::vector<int> ranks;
    std::vector<std::vector<const CollectiveCall*>> calls;  // by place in `ranks`
  };
  struct Entry {
    CollectiveCall call;
    const Route* route = nullptr;  // null if it cannot be paired
    size_t position = 0;           // among the rank's calls on that route
  };

  std::vector<int> absent_from(const Entry& entry) const;

  std::vector<std::map<int64_t, Entry>> posted_;
  std::vector<std::optional<int64_t>> waits_;
  std::map<std::string, Route> routes_;
  bool receives_from_anyone_ = false;
  MaybeFinding mismatch_;
};

// "rank 1", or "ranks 0, 2"
std::string name_ranks(const std::vector<int>& ranks);

}  // namespace kettlecorn
