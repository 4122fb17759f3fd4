#include "judge/binding.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace kettlecorn {
namespace {

using Rule = bool (*)(const Weight& reference, const Weight& candidate);

std::string_view field_of(const Weight& weight) {
  return std::string_view(weight.name).substr(weight.name.rfind('.') + 1);
}

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

bool fits(const Weight& a, const Weight& b) {
  const bool flattened =
      (a.shape.size() == 1 || b.shape.size() == 1) && element_count(a.shape) == element_count(b.shape);
  return (flattened || squeezed(a.shape) == squeezed(b.shape)) && a.is_float() == b.is_float();
}
bool same_shape(const Weight& a, const Weight& b) { return fits(a, b) && a.shape == b.shape; }
bool same_values(const Weight& a, const Weight& b) { return fits(a, b) && a.dtype == b.dtype && a.digest == b.digest; }

// The candidate drew the same random values and keeps them in an order of its own, such as transposed.
bool holds_rearranged(const Weight& a, const Weight& b) {
  return !a.constant && a.dtype == b.dtype && element_count(a.shape) == element_count(b.shape) &&
         a.unordered_digest == b.unordered_digest && !same_values(a, b);
}

bool same_name(const Weight& a, const Weight& b) { return a.name == b.name && same_shape(a, b); }
bool same_draw(const Weight& a, const Weight& b) { return !a.constant && same_values(a, b); }

// From the best evidence to the weakest. A plain attribute is never taken on its shape alone.
constexpr std::array<Rule, 9> kRules = {
    same_name,
    same_draw,
    [](const Weight& a, const Weight& b) { return same_values(a, b) && b.name.ends_with(field_of(a)); },
    [](const Weight& a, const Weight& b) { return same_values(a, b) && a.kind == b.kind && a.shape == b.shape; },
    [](const Weight& a, const Weight& b) { return same_values(a, b) && b.kind != "attribute"; },
    [](const Weight& a, const Weight& b) {
      return a.kind == b.kind && same_shape(a, b) && b.name.ends_with(field_of(a));
    },
    [](const Weight& a, const Weight& b) { return a.kind == b.kind && same_shape(a, b); },
    [](const Weight& a, const Weight& b) { return a.name == b.name && fits(a, b); },
    [](const Weight& a, const Weight& b) { return a.kind == b.kind && fits(a, b); },
};

}  // namespace

Binding bind_weights(const std::vector<Weight>& reference, const std::vector<Weight>& candidate) {
  Binding binding;
  std::set<std::string> placed;  // both by a tensor's first name
  std::set<std::string> taken;
  std::vector<const Weight*> wanted;
  for (const Weight& weight : reference) {
    const auto holds = [&](const Weight& other) { return holds_rearranged(weight, other); };
    const auto equals = [&](const Weight& other) { return same_values(weight, other); };
    const auto rearranged = std::ranges::find_if(candidate, holds);
    if (rearranged != candidate.end() && std::ranges::none_of(candidate, equals)) {
      taken.insert(rearranged->same_as);
      if (weight.gain != 1) binding.gains[rearranged->same_as] = weight.gain;
    } else if (weight.kind == "parameter" || weight.seeded || weight.stateful || weight.perturbed) {
      wanted.push_back(&weight);
    }
  }

  // If weights were renamed, a name that both have may mean two weights, as when `layer.bias` becomes `bias`. Values
  // are then better evidence than names.
  std::array rules = kRules;
  const auto keeps_name = [&](const Weight* weight) {
    return std::ranges::any_of(candidate, [&](const Weight& other) { return same_name(*weight, other); });
  };
  const auto moved_over = [&](const Weight* weight) {
    return !keeps_name(weight) &&
           std::ranges::any_of(candidate, [&](const Weight& other) { return same_draw(*weight, other); });
  };
  if (std::ranges::any_of(wanted, moved_over)) std::swap(rules[0], rules[1]);

  for (const Rule rule : rules) {
    for (const Weight* weight : wanted) {
      // Tied weights that the candidate keeps apart each get the value by name.
      if (placed.contains(weight->same_as) && rule != same_name) continue;
      const auto place = std::ranges::find_if(
          candidate, [&](const Weight& other) { return rule(*weight, other) && !taken.contains(other.same_as); });
      if (place == candidate.end()) continue;
      placed.insert(weight->same_as);
      taken.insert(place->same_as);
      binding.pairs.push_back(
          {*weight, place->name, weight->perturbed || weight->gain != 1 || weight->digest != place->digest});
    }
  }
  for (const Weight* weight : wanted) {
    if (placed.insert(weight->same_as).second) binding.unbound.push_back(*weight);
  }
  return binding;
}

}  // namespace kettlecorn
