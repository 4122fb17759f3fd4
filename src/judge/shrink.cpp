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

int64_t halved(int64_t size) { return size % 2 == 0 ? size / 2 : (size / 2) | 1; }

class Shrinker {
 public:
  Shrinker(const std::vector<Knob>& knobs, const Cost& full, const Budget& target, const Estimator& estimate)
      : original_(knobs), knobs_(knobs), full_(full), cost_(full), target_(target), estimate_(estimate) {}

  Shrunk run() {
    for (const Round& round : kRounds) {
      std::set<Place> spent;
      while (target_.excess(cost_) > round.slack) {
        const auto place = choose(round, spent);
        if (!place) break;
        if (!step(*place, round)) spent.insert(*place);
      }
    }
    return {changed_among(knobs_), cost_};
  }

 private:
  int64_t size_at(Place place) const { return knobs_[place.first].values[place.second]; }

  bool is_batch(Place place) const { return contains(to_lower(knobs_[place.first].name), "batch"); }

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

  std::vector<Knob> changed_among(const std::vector<Knob>& knobs) const {
    std::vector<Knob> changed;
    for (size_t i = 0; i < knobs.size(); ++i) {
      if (knobs[i] != original_[i]) changed.push_back(knobs[i]);
    }
    return changed;
  }

  bool step(Place place, const Round& round) {
    const int64_t size = size_at(place);
    int64_t smaller = halved(size);
    // The cost is in proportion to the batch, so it can go all the way at once. Large sizes go in fewer steps.
    const double leap = is_batch(place) ? target_.excess(cost_) : std::cbrt(target_.excess(cost_));
    while (smaller > 1 && static_cast<double>(size) / static_cast<double>(smaller) < leap &&
           halved(smaller) >= floor_of(place, round)) {
      smaller = halved(smaller);
    }
    std::vector<Knob> alone = knobs_;
    alone[place.first].values[place.second] = smaller;
    // Equal sizes may have to stay equal.
    std::vector<Knob> together = knobs_;
    for (Knob& knob : together) std::ranges::replace(knob.values, size, smaller);

    for (const std::vector<Knob>* trial : {&alone, &together}) {
      if (trial == &together && together == alone) break;
      const std::optional<Cost> cost = estimate_(changed_among(*trial));
      if (!cost || (full_.complete && !cost->complete)) continue;
      if (cost->weight_bytes != cost_.weight_bytes && !is_batch(place) && sets_weights_.insert(place).second)
        return true;
      if (!saves_enough(*cost)) return false;
      knobs_ = *trial;
      cost_ = *cost;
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
  const Budget& target_;
  const Estimator& estimate_;
  std::set<Place> sets_weights_;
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

}  // namespace kettlecorn
