#include "report/near_misses.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

// Insertions, deletions, changes and swaps of neighbours.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> before(b.size() + 1);
  std::vector<size_t> last(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    before.swap(last);
    last.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) row[j] = std::min(row[j], before[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::vector<std::string> near_misses(std::string_view name, const std::vector<std::string_view>& names, size_t most) {
  const std::string wanted = to_lower(name);
  const size_t slips = 1 + wanted.size() / 5;
  std::set<std::pair<size_t, std::string_view>> ranked;
  for (const std::string_view other : std::set(names.begin(), names.end())) {
    const std::string lower = to_lower(other);
    const auto [shorter, longer] = std::minmax({wanted.size(), lower.size()});
    if (shorter >= 3 && (contains(lower, wanted) || contains(wanted, lower))) {
      ranked.emplace(longer - shorter, other);
    } else if (longer - shorter <= slips) {
      if (const size_t distance = edit_distance(wanted, lower); distance <= slips) ranked.emplace(distance, other);
    }
  }
  std::vector<std::string> nearest;
  for (const auto& [distance, other] : ranked) {
    if (nearest.size() < most) nearest.emplace_back(other);
  }
  return nearest;
}

}  // namespace kettlecorn
