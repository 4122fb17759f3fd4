#include "discover/search.hpp"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "util/error.hpp"
#include "util/text.hpp"

namespace kettlecorn::discover {
namespace {

constexpr int64_t kAnyStars = INT64_MAX;
// Only for choosing where to cut: a range that reaches either is left open at that end.
constexpr int64_t kEarliest = 1199145600;  // 2008
constexpr int64_t kLatest = 2208988800;    // 2040
// A server that never gives a whole answer must not make us cut for ever.
constexpr int kMaxIncompleteCuts = 4;

std::string timestamp(int64_t seconds) { return fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(seconds)); }

// Both ends are included.
struct Range {
  int64_t min_stars = 0;
  int64_t max_stars = kAnyStars;
  int64_t from = kEarliest;
  int64_t to = kLatest;
  int incomplete_cuts = 0;  // how many of the ranges that it was cut from were under the cap, yet not given whole

  std::string qualifiers() const {
    std::string text = max_stars == kAnyStars ? fmt::format("stars:>={}", min_stars)
                                              : fmt::format("stars:{}..{}", min_stars, max_stars);
    if (from == kEarliest && to == kLatest) return text;
    return fmt::format("{} created:{}..{}", text, from == kEarliest ? "*" : timestamp(from),
                       to == kLatest ? "*" : timestamp(to));
  }

  bool excludes(const Hit& hit) const {
    if (hit.stars < min_stars || hit.stars > max_stars) return true;
    return (from != kEarliest && hit.created < timestamp(from)) || (to != kLatest && hit.created > timestamp(to));
  }

  bool can_cut() const { return min_stars < max_stars || from < to; }

  // The half with more stars comes last. Few repositories have many stars, so stars are cut at the geometric mean.
  std::array<Range, 2> cut(int64_t most_stars) const {
    Range low = *this;
    Range high = *this;
    if (min_stars < max_stars) {
      const double mean = std::sqrt(static_cast<double>(min_stars) * static_cast<double>(most_stars));
      low.max_stars = std::clamp(static_cast<int64_t>(mean), min_stars, max_stars - 1);
      high.min_stars = low.max_stars + 1;
    } else {
      low.to = from + (to - from) / 2;
      high.from = low.to + 1;
    }
    return {low, high};
  }
};

void check_query(const std::string& query) {
  constexpr std::array kReserved = {std::pair{"stars:", "use --min-stars"}, std::pair{"created:", "try pushed:"},
                                    std::pair{"sort:", "the list is sorted by stars"}};
  const std::string words = replace_all(" " + to_lower(one_line(query)), " -", " ");
  for (const auto& [qualifier, advice] : kReserved) {
    if (contains(words, std::string(" ") + qualifier)) {
      throw UserError(fmt::format("--query may not have '{}', which the search sets itself: {}", qualifier, advice));
    }
  }
}

// Ranges are read from the most stars down, so what has been found is always the top of the whole list.
class RangeSearch {
 public:
  RangeSearch(const Search& search, const Ask& ask)
      : search_(search), ask_(ask), wanted_(search.limit > 0 ? search.limit : SIZE_MAX) {}

  Findings run() {
    pending_.push_back({.min_stars = search_.min_stars});
    while (!pending_.empty() && found_.size() < wanted_) {
      const Range range = pending_.back();
      pending_.pop_back();
      read(range);
    }
    Findings findings = {.partial = partial_};
    for (auto& [id, hit] : found_) findings.hits.push_back(std::move(hit));
    std::ranges::sort(findings.hits,
                      [](const Hit& a, const Hit& b) { return std::tie(b.stars, a.name) < std::tie(a.stars, b.name); });
    findings.hits.resize(std::min(findings.hits.size(), wanted_));
    return findings;
  }

 private:
  void read(Range range) {
    const std::string query(trim(one_line(search_.query + " " + range.qualifiers())));
    const bool is_final = !range.can_cut() || range.incomplete_cuts == kMaxIncompleteCuts;
    std::set<int64_t> seen;  // pages may overlap, since equals come in no fixed order
    int64_t most_stars = 0;
    bool incomplete = false;
    Page page;
    for (int64_t number = 1; number == 1 || (number - 1) * kPageSize < std::min(page.total, kResultCap); ++number) {
      page = ask_(query, number, found_.size());
      // A few hits outside the range are usual: the search's index lags behind the counts of stars.
      if (std::ranges::count_if(page.hits, [&](const Hit& hit) { return range.excludes(hit); }) >= kPageSize) {
        throw UserError(fmt::format("the server ignored the range in '{}': try a simpler --query", query));
      }
      if (number == 1 && !page.hits.empty()) most_stars = page.hits.front().stars;
      incomplete = incomplete || page.incomplete;
      if (incomplete && !is_final) break;
      for (const Hit& hit : page.hits) {
        seen.insert(hit.id);
        found_[hit.id] = hit;
      }
      if (!incomplete && found_.size() >= wanted_) return;
      if (page.hits.empty() || (page.total > kResultCap && !is_final)) break;
    }
    if (!incomplete && std::ssize(seen) >= page.total) return;
    if (is_final) return partial_.push_back(query);
    if (page.total <= kResultCap || page.hits.empty()) ++range.incomplete_cuts;
    for (const Range& half : range.cut(most_stars)) pending_.push_back(half);
  }

  const Search& search_;
  const Ask& ask_;
  const size_t wanted_;
  std::vector<Range> pending_;
  std::map<int64_t, Hit> found_;
  std::vector<std::string> partial_;
};

}  // namespace

Findings find_repositories(const Search& search, const Ask& ask) {
  check_query(search.query);
  return RangeSearch(search, ask).run();
}

}  // namespace kettlecorn::discover
