#include "judge/shrink.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr double kFloatBytes = 4;
// A step must save this share of what is over the budget to be worth a change of shape.
constexpr double kWorthwhile = 0.1;

// No size goes below the floors of the present round. Rounds go on while the task is over `slack` times the target.
struct Round {
  int64_t batch_floor;
  int64_t floor;
  int64_t weight_floor;
  double slack;
};
constexpr std::array kRounds = {Round{128, 128, 1024, 1}, Round{32, 32, 256, 1}, Round{16, 16, 64, 2},
                                Round{1, 8, 32, 8}};

using Place = std::pair<size_t, size_t>;  // a knob, and one of its values

constexpr int64_t kKeptAlignment = 256;  // the longest side of a common tile
constexpr int64_t kMostAlignment = 4096;
constexpr int64_t kBatchAlignment = 128;

int64_t alignment_of(int64_t size, int64_t most) { return std::min(size & -size, most); }

int64_t halved(int64_t size) { return size % 2 == 0 ? size / 2 : (size / 2) | 1; }

int64_t halved_in_tiles(int64_t size) {
  const int64_t tile = alignment_of(size, kKeptAlignment);
  return size == tile ? size / 2 : tile * halved(size / tile);
}

int64_t& at(std::vector<Knob>& knobs, Place place) { return knobs[place.first].values[place.second]; }
int64_t at(const std::vector<Knob>& knobs, Place place) { return knobs[place.first].values[place.second]; }

bool is_batch(const Knob& knob) { return contains(to_lower(knob.name), "batch"); }

std::vector<Knob> changes(const std::vector<Knob>& original, const std::vector<Knob>& knobs) {
  std::vector<Knob> changed;
  for (size_t i = 0; i < knobs.size(); ++i) {
    if (knobs[i] != original[i]) changed.push_back(knobs[i]);
  }
  return changed;
}

std::vector<Knob> with_changes(std::vector<Knob> knobs, const std::vector<Knob>& changed) {
  for (const Knob& knob : changed) *std::ranges::find(knobs, knob.name, &Knob::name) = knob;
  return knobs;
}

// Where `first` has a smaller size than `second`, with batches last.
std::vector<Place> smaller_places(const std::vector<Knob>& first, const std::vector<Knob>& second) {
  std::vector<Place> places;
  for (size_t knob = 0; knob < first.size(); ++knob) {
    for (size_t index = 0; index < first[knob].values.size(); ++index) {
      if (at(first, {knob, index}) < at(second, {knob, index})) places.emplace_back(knob, index);
    }
  }
  std::ranges::stable_partition(places, [&](Place place) { return !is_batch(first[place.first]); });
  return places;
}

// Nothing if the task fails with these sizes, or stops earlier than it did with those that cost `known`.
std::optional<Shrunk> try_sizes(const std::vector<Knob>& original, const std::vector<Knob>& knobs, const Cost& known,
                                const Estimator& estimate) {
  std::vector<Knob> changed = changes(original, knobs);
  const std::optional<Cost> cost = estimate(changed);
  if (!cost || (known.complete && !cost->complete)) return std::nullopt;
  return Shrunk{std::move(changed), *cost};
}

class Shrinker {
 public:
  Shrinker(const std::vector<Knob>& knobs, const Cost& full, const Budget& target, const Estimator& estimate)
      : original_(knobs), knobs_(knobs), full_(full), cost_(full), target_(target), estimate_(estimate) {}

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
    return {changes(original_, knobs_), cost_};
  }

  // Goes on with one size alone, until the task fits `budget`.
  Shrunk shorten(Place place, const Budget& budget) {
    pinned_.reset();
    target_ = budget;
    while (budget.excess(cost_) > 1 && size_at(place) > 1 && step(place, kRounds.back())) {
    }
    return {changes(original_, knobs_), cost_};
  }

 private:
  int64_t size_at(Place place) const { return at(knobs_, place); }

  bool is_batch(Place place) const { return kettlecorn::is_batch(knobs_[place.first]); }

  int64_t floor_of(Place place, const Round& round) const {
    if (sets_weights_.contains(place)) return round.weight_floor;
    if (!is_batch(place)) return round.floor;
    // The rows of a matrix are tiled, and a batch of images is not.
    return full_.first_input.size() <= 2 ? round.batch_floor : std::min<int64_t>(round.batch_floor, 2);
  }

  std::optional<Place> choose(const Round& round, const std::set<Place>& spent) const {
    std::optional<Place> best;
    const auto rank = [&](Place place) {
      return std::tuple(is_batch(place), !sets_weights_.contains(place), size_at(place));
    };
    for (size_t knob = 0; knob < knobs_.size(); ++knob) {
      for (size_t index = 0; index < knobs_[knob].values.size(); ++index) {
        const Place place(knob, index);
        if (spent.contains(place) || size_at(place) < 2 || halved(size_at(place)) < floor_of(place, round)) continue;
        if (!best || rank(place) > rank(*best)) best = place;
      }
    }
    return best;
  }

  // The ways to make one size smaller, the best first.
  std::vector<std::vector<Knob>> proposals(Place place, const Round& round) const {
    const int64_t size = size_at(place);
    // The cost is in proportion to the batch, so it can go all the way at once. Large sizes go in fewer steps.
    const double leap = is_batch(place) ? target_.excess(cost_) : std::cbrt(target_.excess(cost_));
    std::vector<std::vector<Knob>> found;
    // Halved in tiles, a size loses its odd factors, which the task may need for its heads or groups.
    for (const auto halve : {halved_in_tiles, halved}) {
      int64_t smaller = halve(size);
      while (smaller > 1 && static_cast<double>(size) / static_cast<double>(smaller) < leap &&
             halve(smaller) >= floor_of(place, round)) {
        smaller = halve(smaller);
      }
      std::vector<Knob> alone = knobs_;
      at(alone, place) = smaller;
      // Equal sizes may have to stay equal.
      std::vector<Knob> together = knobs_;
      for (Knob& knob : together) std::ranges::replace(knob.values, size, smaller);
      for (const std::vector<Knob>& knobs : {alone, together}) {
        const bool keeps_pin = !pinned_ || at(knobs, *pinned_) == size_at(*pinned_);
        if (keeps_pin && std::ranges::count(found, knobs) == 0) found.push_back(knobs);
      }
    }
    return found;
  }

  bool step(Place place, const Round& round) {
    for (const std::vector<Knob>& knobs : proposals(place, round)) {
      const std::optional<Shrunk> tried = try_sizes(original_, knobs, full_, estimate_);
      if (!tried) continue;
      if (tried->cost.weight_bytes != cost_.weight_bytes && !is_batch(place) && sets_weights_.insert(place).second)
        return true;
      if (!saves_enough(tried->cost)) return false;
      knobs_ = knobs;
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

  const std::vector<Knob>& original_;
  std::vector<Knob> knobs_;
  const Cost& full_;
  Cost cost_;
  Budget target_;
  const Estimator& estimate_;
  std::set<Place> sets_weights_;
  std::optional<Place> pinned_;
};

}  // namespace

Cost Cost::from_json(const Json& json) {
  Cost cost{.complete = json.at("complete"),
            .input_bytes = json.at("input_bytes"),
            .output_bytes = json.at("output_bytes"),
            .weight_bytes = json.at("weight_bytes")};
  if (!json.at("input_shapes").empty()) cost.first_input = json["input_shapes"][0].get<Shape>();
  for (const Json& entry : json.at("operators")) {
    const OperatorCall call = OperatorCall::from_json(entry);
    cost.work += call.work();
    cost.has_products |= kind_of_operator(call.name) == OperatorKind::Multiplies;
    cost.largest_bytes = std::max(cost.largest_bytes, kFloatBytes * call.largest_result());
  }
  return cost;
}

double Cost::footprint() const {
  // Inputs and outputs: the reference's, a second set for comparison, the mailbox's and the candidate's.
  const double ends = std::max(input_bytes, output_bytes);
  // A larger tensor along the way is held about three times on each side.
  return 3 * (input_bytes + output_bytes + weight_bytes) + 2 * ends + 6 * std::max(0.0, largest_bytes - ends);
}

double Budget::excess(const Cost& cost) const { return std::max(cost.work / work, cost.footprint() / bytes); }

std::vector<Knob> knobs_from_json(const Json& json) {
  std::vector<Knob> knobs;
  for (const Json& entry : json) {
    const Json& value = entry.at("value");
    knobs.push_back(
        {entry.at("name"), value.is_array() ? value.get<Shape>() : Shape{value.get<int64_t>()}, value.is_array()});
  }
  return knobs;
}

Json knobs_to_json(const std::vector<Knob>& knobs) {
  Json json = Json::object();
  for (const Knob& knob : knobs) json[knob.name] = knob.is_sequence ? Json(knob.values) : Json(knob.values[0]);
  return json;
}

std::string describe_knobs(const std::vector<Knob>& knobs) {
  std::vector<std::string> parts;
  parts.reserve(knobs.size());
  for (const Knob& knob : knobs) {
    parts.push_back(knob.name + " = " + (knob.is_sequence ? shape_text(knob.values) : std::to_string(knob.values[0])));
  }
  return join(parts, ", ");
}

Shrunk shrink(const std::vector<Knob>& knobs, const Cost& full, const Budget& target, const Estimator& estimate) {
  return Shrinker(knobs, full, target, estimate).run();
}

std::optional<Shrunk> realign(const std::vector<Knob>& knobs, const Shrunk& shrunk, const Budget& budget,
                              const Estimator& estimate) {
  std::optional<Shrunk> best;
  std::vector<Knob> sizes = with_changes(knobs, shrunk.changed);
  std::vector<Place> open = smaller_places(sizes, knobs);
  // Returns whether the size cannot be aligned any further.
  const auto raise = [&](Place place, int64_t most) {
    const int64_t size = at(sizes, place);
    const int64_t limit = is_batch(knobs[place.first]) ? std::min(most, kBatchAlignment) : most;
    const int64_t tile = alignment_of(at(knobs, place), limit);
    if (size % tile == 0) return false;
    std::vector<Knob> alone = sizes;
    std::vector<Knob> together = sizes;
    at(alone, place) = (size / tile + 1) * tile;
    for (const Place& other : smaller_places(sizes, knobs)) {
      if (at(sizes, other) == size && at(knobs, other) == at(knobs, place)) at(together, other) = at(alone, place);
    }
    std::optional<Shrunk> tried = try_sizes(knobs, alone, shrunk.cost, estimate);
    if (!tried && together != alone) tried = try_sizes(knobs, together, shrunk.cost, estimate);
    if (!tried || budget.excess(tried->cost) > 1) return true;
    sizes = with_changes(knobs, tried->changed);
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

std::vector<Lengthened> lengthen(const std::vector<Knob>& knobs, const Cost& full, const Shrunk& shrunk,
                                 const Budget& target, const Budget& most, const Estimator& estimate) {
  const std::vector<Knob> base = with_changes(knobs, shrunk.changed);
  std::vector<Place> open = smaller_places(base, knobs);
  std::vector<Lengthened> found;
  const auto add = [&](const Shrunk& longer) {
    std::vector<Knob> sizes = with_changes(knobs, longer.changed);
    std::erase_if(open, [&](Place other) { return at(sizes, other) == at(knobs, other); });
    if (std::ranges::any_of(found, [&](const Lengthened& one) { return one.sizes.changed == longer.changed; })) return;
    const bool needs_control = !smaller_places(sizes, base).empty();
    for (const Place& other : smaller_places(base, sizes)) at(sizes, other) = at(base, other);
    found.push_back({longer, needs_control, needs_control ? try_sizes(knobs, sizes, full, estimate) : std::nullopt});
  };

  // A kernel may take several axes as one, such as an image's two, so they are long together if a small batch allows.
  if (std::ranges::count_if(open, [&](Place place) { return !is_batch(knobs[place.first]); }) > 1) {
    std::vector<Knob> sizes = knobs;
    for (const Place& place : open) {
      if (is_batch(knobs[place.first])) at(sizes, place) = 1;
    }
    const std::optional<Shrunk> whole = try_sizes(knobs, sizes, full, estimate);
    if (whole && most.excess(whole->cost) <= 1) add(*whole);
  }
  while (!open.empty()) {
    const Place place = open.front();
    open.erase(open.begin());
    Shrinker shrinker(knobs, full, target, estimate);
    shrinker.run(place);
    Shrunk longer = shrinker.shorten(place, most);
    std::vector<Knob> sizes = with_changes(knobs, longer.changed);
    if (most.excess(longer.cost) > 1 || at(sizes, place) <= at(base, place)) continue;

    // Other sizes come along where that is cheaper than a run of their own.
    for (const Place& other : open) {
      std::vector<Knob> both = sizes;
      at(both, other) = at(knobs, other);
      const auto tried = both == sizes ? std::nullopt : try_sizes(knobs, both, full, estimate);
      if (!tried || target.excess(tried->cost) > kRounds.back().slack / 2) continue;
      sizes = both;
      longer = *tried;
    }
    add(longer);
  }
  return found;
}

}  // namespace kettlecorn
