#include "mine/separation.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "mine/repairs.hpp"

namespace kettlecorn::mine {
namespace {

constexpr double kEffort = 250;
constexpr std::array<std::int64_t, 4> kWidths = {48, 72, 40, 56};
constexpr std::array<std::int64_t, 6> kLengths = {3, 13, 10, 7, 6, 5};

struct Place {
  std::int64_t* size;
  bool is_width;
  std::size_t axis;  // of an input, counted from 1; 0 for an argument or a bound of indices
  std::size_t rank;
};

// The axes of the inputs first. Their order is the same for plans that differ only in sizes.
std::vector<Place> places_in(Plan& plan) {
  std::vector<Place> places;
  for (Value* input : tensors_in(plan.inputs.value())) {
    for (std::size_t axis = 0; axis < input->shape.size(); ++axis)
      places.push_back({&input->shape[axis], false, axis + 1, input->shape.size()});
    if (input->fill == Fill::Index || input->fill == Fill::Lengths) places.push_back({&input->number});
  }
  visit(plan.model, [&](Value& owner) {
    for (std::size_t index = 0; index < owner.keys.size(); ++index) {
      const Role role = owner.keys[index].empty() ? Role::Width : role_of(owner.keys[index]);
      if (!is_width(role) && role != Role::Unknown && role != Role::Classes && role != Role::Length &&
          role != Role::Batch)
        continue;
      Value& argument = owner.items[index];
      for (Value& item : argument.is_sequence() ? std::span(argument.items) : std::span(&argument, 1)) {
        if (item.is(Value::Sort::Integer)) places.push_back({&item.number, is_width(role)});
      }
    }
  });
  return places;
}

class Separation {
 public:
  Separation(Attempt attempt, Probe& probe)
      : best_(std::move(attempt)), probe_(probe), limit_(probe.effort() + kEffort) {}

  std::optional<Attempt> run() {
    bool has_parted_axes = false;
    for (std::size_t first = 0; first < places_in(best_.plan).size() && probe_.effort() < limit_; ++first) {
      const Place place = places_in(best_.plan)[first];
      if (*place.size == kEqualSize && separate({first})) has_parted_axes |= place.axis > 0 && has_unequal_axes();
    }
    return has_parted_axes ? std::optional(best_) : std::nullopt;
  }

 private:
  using Group = std::set<std::size_t>;

  bool has_unequal_axes() {
    return std::ranges::any_of(tensors_in(best_.plan.inputs.value()), [](const Value* input) {
      std::set<std::int64_t> sizes(input->shape.begin(), input->shape.end());
      sizes.erase(1);
      return sizes.size() > 1;
    });
  }

  Attempt resized(const Group& group) {
    Plan plan = best_.plan;
    const std::vector<Place> places = places_in(plan);
    const bool is_width = std::ranges::any_of(group, [&](std::size_t index) { return places[index].is_width; });
    for (const std::size_t index : group)
      *places[index].size = is_width ? kWidths[groups_ % kWidths.size()] : kLengths[groups_ % kLengths.size()];
    Trial trial = probe_.run(plan, false);
    return {std::move(plan), std::move(trial)};
  }

  // With one more place, or with the same axis of all inputs, counted from either end.
  std::vector<Group> larger_groups(const Group& group) {
    const std::vector<Place> places = places_in(best_.plan);
    const Place& first = places[*group.begin()];
    std::vector<Group> larger(2, group);
    for (std::size_t index = 0; index < places.size(); ++index) {
      const Place& place = places[index];
      if (*place.size != kEqualSize || group.contains(index)) continue;
      if (place.axis == first.axis) larger[0].insert(index);
      if (place.axis > 0 && place.rank - place.axis == first.rank - first.axis) larger[1].insert(index);
      larger.emplace_back(group).insert(index);
    }
    std::erase(larger, group);
    return larger;
  }

  // The group grows for as long as that takes its trial further.
  bool separate(Group group) {
    Attempt attempt = resized(group);
    while (attempt.trial.stage != Trial::Stage::Done) {
      const std::vector<Group> larger = larger_groups(group);
      const auto better = std::ranges::find_if(larger, [&](const Group& next) {
        if (probe_.effort() >= limit_) return false;
        Attempt tried = resized(next);
        const bool is_further = tried.trial.got_further_than(attempt.trial);
        if (is_further) attempt = std::move(tried);
        return is_further;
      });
      if (better == larger.end()) return false;
      group = *better;
    }
    if (over_budget(attempt.trial.cost) > over_budget(best_.trial.cost)) return false;
    best_ = std::move(attempt);
    ++groups_;
    return true;
  }

  Attempt best_;
  Probe& probe_;
  double limit_;
  std::size_t groups_ = 0;
};

}  // namespace

std::optional<Attempt> with_sizes_apart(Attempt attempt, Probe& probe) {
  return Separation(std::move(attempt), probe).run();
}

}  // namespace kettlecorn::mine
