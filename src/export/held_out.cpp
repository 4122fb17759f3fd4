#include "export/held_out.hpp"

#include <algorithm>
#include <cstring>

namespace kettlecorn::exporting {
namespace {

// Sketches with fewer differences than there are bands agree in a whole band.
constexpr size_t kBands = 21;
constexpr size_t kWidth = Sketch().size() / kBands;
// Bounds the work among a great many texts that share a band. They are sorted, so the nearest are the most alike.
constexpr ptrdiff_t kNeighbours = 128;

bool are_alike(const Sketch& one, const Sketch& other) {
  size_t differences = 0;
  for (size_t i = 0; i < one.size() && differences < kBands; ++i) differences += one[i] != other[i] ? 1 : 0;
  return differences < kBands;
}

int compare(const Sketch* one, const Sketch* other, size_t first, size_t count) {
  return std::memcmp(one->data() + first, other->data() + first, count * sizeof(Sketch::value_type));
}

// By the values from `first` on, and then by those before.
struct OrderFrom {
  size_t first;

  bool operator()(const Sketch* one, const Sketch* other) const {
    const int order = compare(one, other, first, Sketch().size() - first);
    return (order != 0 ? order : compare(one, other, 0, first)) < 0;
  }
};

bool has_similar(const std::vector<const Sketch*>& sorted, const Sketch* text, OrderFrom order) {
  const auto place = std::ranges::lower_bound(sorted, text, order);
  for (const ptrdiff_t step : {-1, 1}) {
    ptrdiff_t at = place - sorted.begin() - (step < 0 ? 1 : 0);
    for (ptrdiff_t seen = 0; seen < kNeighbours && at >= 0 && at < std::ssize(sorted); ++seen, at += step) {
      if (compare(sorted[at], text, order.first, kWidth) != 0) break;
      if (are_alike(*sorted[at], *text)) return true;
    }
  }
  return false;
}

}  // namespace

std::vector<bool> find_like_held_out(const std::vector<SplitTask>& tasks) {
  std::vector<const Sketch*> held;
  for (const auto& [held_out, text] : tasks) {
    if (held_out && text) held.push_back(&*text);
  }
  std::vector<bool> found(tasks.size());
  for (OrderFrom order = {0}; order.first < kBands * kWidth; order.first += kWidth) {
    std::ranges::sort(held, order);
    held.erase(std::unique(held.begin(), held.end(), [](auto* one, auto* other) { return *one == *other; }),
               held.end());
    for (size_t i = 0; i < tasks.size(); ++i) {
      const auto& [held_out, text] = tasks[i];
      if (!found[i] && !held_out && text) found[i] = has_similar(held, &*text, order);
    }
  }
  return found;
}

}  // namespace kettlecorn::exporting
