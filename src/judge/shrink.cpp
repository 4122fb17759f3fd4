#include "judge/shrink.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr double kFloatBytes = 4;
// A step must save this share of what is over the budget to be worth a change of shape.
constexpr double kWorthwhile = 0.1;
constexpr double kNearlyFull = 0.5;  // of a budget, so that no further size can be made long

// No size goes below the floors of the present round. Rounds go on while the task is over `slack` times the target.
struct Round {
  int64_t batch_floor;
  int64_t floor;
  int64_t weight_floor;
  double slack;
};
constexpr std::array kRounds = {Round{128, 128, 1024, 1}, Round{32, 32, 256, 1}, Round{16, 16, 64, 2},
                                Round{1, 8, 32, 8}};

using Place = std::pair<size_t, size_t>;  // a global, and one of its values

constexpr int64_t kKeptAlignment = 256;  // the longest side of a common tile
constexpr int64_t kMostAlignment = 4096;
constexpr int64_t kBatchAlignment = 128;

int64_t alignment_of(int64_t size, int64_t most) { return std::min(size & -size, most); }

int64_t halved(int64_t size) { return size % 2 == 0 ? size / 2 : (size / 2) | 1; }

int64_t halved_in_tiles(int64_t size) {
  const int64_t tile = alignment_of(size, kKeptAlignment);
  return size == tile ? size / 2 : tile * halved(size / tile);
}

int64_t& at(std::vector<Size>& globals, Place place) { return globals[place.first].values[place.second]; }
int64_t at(const std::vector<Size>& globals, Place place) { return globals[place.first].values[place.second]; }

bool is_batch(const Size& global) { return contains(to_lower(global.name), "batch"); }

std::vector<Size> changes(const std::vector<Size>& original, const std::vector<Size>& globals) {
  std::vector<Size> changed;
  for (size_t i = 0; i < globals.size(); ++i) {
    if (globals[i] != original[i]) changed.push_back(globals[i]);
  }
  return changed;
}

std::vector<Size> with_changes(std::vector<Size> globals, const std::vector<Size>& changed) {
  for (const Size& global : changed) *std::ranges::find(globals, global.name, &Size::name) = global;
  return globals;
}

// Where `first` has a smaller size than `second`, with batches last.
std::vector<Place> smaller_places(const std::vector<Size>& first, const std::vector<Size>& second) {
  std::vector<Place> places;
  for (size_t global = 0; global < first.size(); ++global) {
    for (size_t index = 0; index < first[global].values.size(); ++index) {
      if (at(first, {global, index}) < at(second, {global, index})) places.emplace_back(global, index);
    }
  }
  std::ranges::stable_partition(places, [&](Place place) { return !is_batch(first[place.first]); });
  return places;
}

// Nothing if the task fails with these sizes, or stops earlier than it did with those that cost `known`.
std::optional<Shrunk> try_sizes(const std::vector<Size>& original, const std::vector<Size>& globals, const Cost& known,
                                const Estimator& estimate) {
  std::vector<Size> changed = changes(original, globals);
  const std::optional<Cost> cost = estimate(changed);
  if (!cost || (known.complete && !cost->complete)) return std::nullopt;
  return Shrunk{std::move(changed), *cost};
}

// `base` with one size at full length, and if need be those that are equal to it.
std::optional<Shrunk> with_one_long(const std::vector<Size>& globals, const std::vector<Size>& base, Place place,
                                    const Cost& full, const Estimator& estimate) {
  std::vector<Size> alone = base;
  at(alone, place) = at(globals, place);
  if (std::optional<Shrunk> found = try_sizes(globals, alone, full, estimate)) return found;
  std::vector<Size> together = alone;
  for (const Place& other : smaller_places(base, globals)) {
    if (at(globals, other) == at(globals, place)) at(together, other) = at(globals, place);
  }
  return together == alone ? std::nullopt : try_sizes(globals, together, full, estimate);
}

class Shrinker {
 public:
  Shrinker(const std::vector<Size>& globals, const Cost& full, const Budget& target, const Estimator& estimate)
      : original_(globals), globals_(globals), full_(full), cost_(full), target_(target), estimate_(estimate) {}

  void start_from(const Shrunk& sizes) {
    globals_ = with_changes(original_, sizes.changed);
    cost_ = sizes.cost;
  }

  // Leaves the size at `pinned` alone.
  Shrunk run(std::optional<Place> pinned = std::nullopt) {
    pinned_ = pinned;
    for (const Round& round : kRounds) {
      std::set<Place> spent;
      if (pinned) spent.insert(*pinned);
      while (target_.excess(cost_) > round.slack) {
        const auto place = choose(round, spent);
        if (!place) break;
        if (!step(*place, round)) spent.insert(*place);
      }
    }
    return {changes(original_, globals_), cost_};
  }

  // Goes on with one size alone, until the task fits `budget`.
  Shrunk shorten(Place place, const Budget& budget) {
    pinned_.reset();
    target_ = budget;
    while (budget.excess(cost_) > 1 && size_at(place) > 1 && step(place, kRounds.back())) {
    }
    return {changes(original_, globals_), cost_};
  }

 private:
  int64_t size_at(Place place) const { return at(globals_, place); }

  bool is_batch(Place place) const { return kettlecorn::is_batch(globals_[place.first]); }

  int64_t floor_of(Place place, const Round& round) const {
    if (sets_weights_.contains(place)) return round.weight_floor;
    if (!is_batch(place)) return round.floor;
    // Kernels tile the rows of a matrix, so those must stay many. A batch of images can be small.
    return full_.first_input.size() <= 2 ? round.batch_floor : std::min<int64_t>(round.batch_floor, 2);
  }

  std::optional<Place> choose(const Round& round, const std::set<Place>& spent) const {
    std::optional<Place> best;
    const auto rank = [&](Place place) {
      return std::tuple(is_batch(place), !sets_weights_.contains(place), size_at(place));
    };
    for (size_t global = 0; global < globals_.size(); ++global) {
      for (size_t index = 0; index < globals_[global].values.size(); ++index) {
        const Place place(global, index);
        if (spent.contains(place) || size_at(place) < 2 || halved(size_at(place)) < floor_of(place, round)) continue;
        if (!best || rank(place) > rank(*best)) best = place;
      }
    }
    return best;
  }

  // The ways to make one size smaller, the best first.
  std::vector<std::vector<Size>> proposals(Place place, const Round& round) const {
    const int64_t size = size_at(place);
    // The cost is in proportion to the batch, so it can go all the way at once. Large sizes go in fewer steps.
    const double leap = is_batch(place) ? target_.excess(cost_) : std::cbrt(target_.excess(cost_));
    std::vector<std::vector<Size>> found;
    // Halved in tiles, a size loses its odd factors, which the task may need for its heads or groups.
    for (const auto halve : {halved_in_tiles, halved}) {
      int64_t smaller = halve(size);
      while (smaller > 1 && static_cast<double>(size) / static_cast<double>(smaller) < leap &&
             halve(smaller) >= floor_of(place, round)) {
        smaller = halve(smaller);
      }
      std::vector<Size> alone = globals_;
      at(alone, place) = smaller;
      // Equal sizes may have to stay equal.
      std::vector<Size> together = globals_;
      for (Size& global : together) std::ranges::replace(global.values, size, smaller);
      for (const std::vector<Size>& globals : {alone, together}) {
        const bool keeps_pin = !pinned_ || at(globals, *pinned_) == size_at(*pinned_);
        if (keeps_pin && std::ranges::count(found, globals) == 0) found.push_back(globals);
      }
    }
    return found;
  }

  bool step(Place place, const Round& round) {
    for (const std::vector<Size>& globals : proposals(place, round)) {
      const std::optional<Shrunk> tried = try_sizes(original_, globals, full_, estimate_);
      if (!tried) continue;
      if (tried->cost.weight_bytes != cost_.weight_bytes && !is_batch(place) && sets_weights_.insert(place).second)
        return true;
      if (!saves_enough(tried->cost)) return false;
      globals_ = globals;
      cost_ = tried->cost;
      return true;
    }
    return false;
  }

  bool saves_enough(const Cost& cost) const {
    const auto saves = [](double before, double after, double limit) {
      return before > limit && after < (1 - kWorthwhile) * before;
    };
    return saves(cost_.work, cost.work, target_.work) || saves(cost_.footprint(), cost.footprint(), target_.bytes);
  }

  const std::vector<Size>& original_;
  std::vector<Size> globals_;
  const Cost& full_;
  Cost cost_;
  Budget target_;
  const Estimator& estimate_;
  std::set<Place> sets_weights_;
  std::optional<Place> pinned_;
};

}  // namespace

Cost Cost::of(const Estimate& estimate) {
  Cost cost{.complete = estimate.complete,
            .input_bytes = estimate.input_bytes,
            .output_bytes = estimate.output_bytes,
            .weight_bytes = estimate.weight_bytes,
            .saved_bytes = estimate.saved_bytes};
  if (!estimate.input_shapes.empty()) cost.first_input = estimate.input_shapes.front();
  for (const OperatorCall& call : estimate.operators) {
    cost.work += call.work();
    cost.products += call.product_work();
    cost.has_products |= kind_of_operator(call.name) == OperatorKind::Multiplies;
    cost.largest_bytes = std::max(cost.largest_bytes, kFloatBytes * call.largest_result());
  }
  return cost;
}

double Cost::footprint() const {
  // Inputs and outputs: the reference's, a second set for comparison, the shared buffer's and the candidate's.
  const double ends = std::max(input_bytes, output_bytes);
  // A larger intermediate tensor is held about three times on each side.
  return 3 * (input_bytes + output_bytes + weight_bytes + saved_bytes) + 2 * ends +
         6 * std::max(0.0, largest_bytes - ends);
}

double Budget::excess(const Cost& cost) const { return std::max(cost.work / work, cost.footprint() / bytes); }

Budgets Budgets::for_gpu(double memory) {
  return {{2e14, memory}, {2e13, memory / 2}, {1e15, memory}, {2e14, memory}, {2e12, memory / 8}};
}

Budgets Budgets::for_cpu(double memory, bool further) {
  constexpr double kMiB = 1 << 20;
  const Budget briefly = {8e9, std::min(1536 * kMiB, memory)};
  const Budget in_float64 = {1e9, 256 * kMiB};
  if (further) return {{4e7, 16 * kMiB}, {4e7, 16 * kMiB}, briefly, {4e8, 128 * kMiB}, in_float64};
  return {{4e9, 512 * kMiB}, kSmallTask, {4e11, memory}, briefly, in_float64};
}

Shrunk shrink(const std::vector<Size>& globals, const Cost& full, const Budget& target, const Estimator& estimate,
              const std::vector<Size>& start, const Budget& usual) {
  std::vector<Size> sizes = globals;
  for (Size& size : sizes) {
    const auto known = std::ranges::find(start, size.name, &Size::name);
    if (known != start.end() && known->values.size() == size.values.size() && known->values < size.values)
      size = *known;
  }
  const std::optional<Shrunk> first = sizes == globals ? std::nullopt : try_sizes(globals, sizes, full, estimate);
  const Budget budget = first ? Budget{std::max(target.work, usual.work), std::max(target.bytes, usual.bytes)} : target;
  Shrinker shrinker(globals, full, budget, estimate);
  if (first) shrinker.start_from(*first);
  return shrinker.run();
}

std::optional<Shrunk> realign(const std::vector<Size>& globals, const Shrunk& shrunk, const Budget& budget,
                              const Estimator& estimate) {
  std::optional<Shrunk> best;
  std::vector<Size> sizes = with_changes(globals, shrunk.changed);
  std::vector<Place> open = smaller_places(sizes, globals);
  // Returns whether the size cannot be aligned any further.
  const auto raise = [&](Place place, int64_t most) {
    const int64_t size = at(sizes, place);
    const int64_t limit = is_batch(globals[place.first]) ? std::min(most, kBatchAlignment) : most;
    const int64_t tile = alignment_of(at(globals, place), limit);
    if (size % tile == 0) return false;
    std::vector<Size> alone = sizes;
    std::vector<Size> together = sizes;
    at(alone, place) = (size / tile + 1) * tile;
    for (const Place& other : smaller_places(sizes, globals)) {
      if (at(sizes, other) == size && at(globals, other) == at(globals, place)) at(together, other) = at(alone, place);
    }
    std::optional<Shrunk> tried = try_sizes(globals, alone, shrunk.cost, estimate);
    if (!tried && together != alone) tried = try_sizes(globals, together, shrunk.cost, estimate);
    if (!tried || budget.excess(tried->cost) > 1) return true;
    sizes = with_changes(globals, tried->changed);
    best = tried;
    return false;
  };
  for (int64_t most = 16; most <= kMostAlignment; most *= 2) {
    std::vector<Place> still_open;
    for (const Place& place : open) {
      if (!raise(place, most)) still_open.push_back(place);
    }
    open = still_open;
  }
  return best;
}

std::vector<Lengthened> lengthen(const std::vector<Size>& globals, const Cost& full, const Shrunk& shrunk,
                                 const Budget& target, const Budget& most, const Estimator& estimate,
                                 const std::vector<Size>& tried) {
  const std::vector<Size> base = with_changes(globals, shrunk.changed);
  std::vector<Place> open = smaller_places(base, globals);
  std::erase_if(open, [&](Place place) {
    const auto same = std::ranges::find(tried, globals[place.first].name, &Size::name);
    return same != tried.end() && place.second < same->values.size() &&
           same->values[place.second] >= at(globals, place);
  });
  std::vector<Lengthened> found;
  const auto add = [&](const Shrunk& longer) {
    std::vector<Size> sizes = with_changes(globals, longer.changed);
    std::erase_if(open, [&](Place other) { return at(sizes, other) == at(globals, other); });
    if (std::ranges::any_of(found, [&](const Lengthened& one) { return one.sizes.changed == longer.changed; })) return;
    const bool needs_control = !smaller_places(sizes, base).empty();
    for (const Place& other : smaller_places(base, sizes)) at(sizes, other) = at(base, other);
    found.push_back({longer, needs_control, needs_control ? try_sizes(globals, sizes, full, estimate) : std::nullopt});
  };

  // A kernel may take several axes as one, such as an image's two, so they are long together if a small batch allows.
  if (std::ranges::count_if(open, [&](Place place) { return !is_batch(globals[place.first]); }) > 1) {
    std::vector<Size> sizes = globals;
    for (const Place& place : open) {
      if (is_batch(globals[place.first])) at(sizes, place) = 1;
    }
    const std::optional<Shrunk> whole = try_sizes(globals, sizes, full, estimate);
    if (whole && most.excess(whole->cost) <= 1) add(*whole);
  }
  while (!open.empty()) {
    const Place place = open.front();
    open.erase(open.begin());
    Shrinker shrinker(globals, full, target, estimate);
    if (const std::optional<Shrunk> start = with_one_long(globals, base, place, full, estimate))
      shrinker.start_from(*start);
    shrinker.run(place);
    Shrunk longer = shrinker.shorten(place, most);
    std::vector<Size> sizes = with_changes(globals, longer.changed);
    if (most.excess(longer.cost) > 1 || at(sizes, place) <= at(base, place)) continue;

    // Other sizes are made long in the same run, where that is cheaper than a run of their own.
    const double most_excess = kRounds.back().slack / 2;
    for (const Place& other : open) {
      if (target.excess(longer.cost) > most_excess || most.excess(longer.cost) > kNearlyFull) break;
      std::vector<Size> both = sizes;
      at(both, other) = at(globals, other);
      const auto together = both == sizes ? std::nullopt : try_sizes(globals, both, full, estimate);
      if (!together || target.excess(together->cost) > most_excess || most.excess(together->cost) > 1) continue;
      sizes = both;
      longer = *together;
    }
    add(longer);
  }
  return found;
}

}  // namespace kettlecorn
