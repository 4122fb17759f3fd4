#include "judge/ranks/collectives.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kMostBytes = int64_t{1} << 40;

bool is_pairwise(const CollectiveCall& call) { return call.name == "send" || call.name == "recv"; }

size_t place_of(const CollectiveCall& call, int rank) {
  return std::ranges::find(call.members, rank) - call.members.begin();
}

bool is_valid(const CollectiveCall& call, int rank, int ranks) {
  const size_t size = call.members.size();
  return place_of(call, rank) < size && call.sends.size() == size && call.receives.size() == size &&
         call.peer < static_cast<int>(size) && call.bytes >= 0 && call.bytes < kMostBytes &&
         std::ranges::all_of(call.members, [&](int member) { return member >= 0 && member < ranks; });
}

struct Side {
  int rank;
  const CollectiveCall& call;
};

std::string size_difference(const Side& from, const Side& to) {
  const int64_t sent = from.call.sends.at(place_of(from.call, to.rank));
  const int64_t expected = to.call.receives.at(place_of(to.call, from.rank));
  if (sent == expected) return "";
  return fmt::format("rank {} sends {} bytes, and rank {} expects {}", from.rank, sent, to.rank, expected);
}

// Empty if they agree.
std::string difference(const Side& first, const Side& second) {
  const CollectiveCall& a = first.call;
  const CollectiveCall& b = second.call;
  if (is_pairwise(a)) return a.name == "send" ? size_difference(first, second) : size_difference(second, first);
  if (a.name != b.name) return "every rank of a group must call the same collectives in the same order";
  if (a.peer != b.peer) return fmt::format("their roots are {} and {}", a.peer, b.peer);
  if (a.reduction != b.reduction) {
    return fmt::format("one takes the {} and the other the {}", shorten(a.reduction, 40), shorten(b.reduction, 40));
  }
  const std::string one_way = size_difference(first, second);
  return one_way.empty() ? size_difference(second, first) : one_way;
}

MaybeFinding compare(const Side& first, const Side& second) {
  const std::string why = difference(first, second);
  if (why.empty()) return std::nullopt;
  return Finding{Reason::MismatchedCollectives,
                 fmt::format("rank {} calls {} where rank {} calls {}: {}", first.rank, first.call.describe(),
                             second.rank, second.call.describe(), why)};
}

}  // namespace

std::string name_ranks(const std::vector<int>& ranks) {
  return fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", fmt::join(ranks, ", "));
}

std::string CollectiveCall::describe() const {
  return line > 0 ? fmt::format("`{}` on line {}", name, line) : "`" + name + "`";
}

void CollectiveMatcher::post(int rank, CollectiveCall posted) {
  if (!is_valid(posted, rank, static_cast<int>(posted_.size()))) return;
  posted.name = shorten(posted.name, 40);
  const auto [found, is_new] = posted_.at(rank).try_emplace(posted.number, Entry{posted});
  if (!is_new) return;
  Entry& entry = found->second;
  const CollectiveCall& call = entry.call;
  if (is_pairwise(call) && call.peer < 0) {
    receives_from_anyone_ = true;
    return;
  }
  std::string key = fmt::format("{} {}", call.group, fmt::join(call.members, ","));
  std::vector<int> ranks = call.members;
  size_t place = place_of(call, rank);
  if (is_pairwise(call)) {
    place = call.name == "send" ? 0 : 1;
    ranks.assign(2, call.members[call.peer]);
    ranks[place] = rank;
    key += fmt::format(" from {} to {} tag {}", ranks[0], ranks[1], call.tag);
  }
  Route& route = routes_.try_emplace(key, Route{ranks, decltype(Route::calls)(ranks.size())}).first->second;
  if (route.ranks != ranks) return;
  entry.route = &route;
  entry.position = route.calls[place].size();
  for (size_t other = 0; other < ranks.size() && !mismatch_; ++other) {
    if (entry.position >= route.calls[other].size() || route.calls[other][entry.position]->members != call.members)
      continue;
    const Side ours{rank, call};
    const Side theirs{ranks[other], *route.calls[other][entry.position]};
    mismatch_ = other < place ? compare(theirs, ours) : compare(ours, theirs);
  }
  route.calls[place].push_back(&call);
}

std::vector<int> CollectiveMatcher::absent_from(const Entry& entry) const {
  std::vector<int> absent;
  if (entry.route == nullptr || (receives_from_anyone_ && is_pairwise(entry.call))) return absent;
  for (size_t place = 0; place < entry.route->ranks.size(); ++place) {
    if (entry.route->calls[place].size() <= entry.position) absent.push_back(entry.route->ranks[place]);
  }
  return absent;
}

MaybeFinding CollectiveMatcher::leftover() const {
  for (size_t rank = 0; rank < posted_.size(); ++rank) {
    for (const auto& [number, entry] : posted_[rank]) {
      if (const std::vector<int> absent = absent_from(entry); !absent.empty()) {
        return Finding{Reason::MismatchedCollectives,
                       fmt::format("rank {} calls {}, and {} returned without joining it", rank, entry.call.describe(),
                                   name_ranks(absent))};
      }
    }
  }
  return std::nullopt;
}

const CollectiveCall* CollectiveMatcher::awaited(int rank) const {
  const auto found = posted_.at(rank).find(waits_.at(rank).value_or(-1));
  return found != posted_[rank].end() ? &found->second.call : nullptr;
}

std::vector<int> CollectiveMatcher::awaited_ranks(int rank) const {
  const auto found = posted_.at(rank).find(waits_.at(rank).value_or(-1));
  return found != posted_[rank].end() ? absent_from(found->second) : std::vector<int>();
}

std::vector<CollectiveUse> CollectiveMatcher::totals() const {
  std::map<std::string, CollectiveUse> uses;
  for (const auto& entries : posted_) {
    std::map<std::string, int64_t> calls;
    for (const auto& [number, entry] : entries) {
      CollectiveUse& use = uses[entry.call.name];
      use = {entry.call.name, std::max(use.calls, ++calls[entry.call.name]), use.bytes + entry.call.bytes};
    }
  }
  return transformed(uses, [](const auto& entry) { return entry.second; });
}

}  // namespace kettlecorn
