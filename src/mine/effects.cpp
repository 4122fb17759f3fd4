#include "mine/effects.hpp"

#include <algorithm>

#include "mine/changes.hpp"
#include "mine/options.hpp"

namespace kettlecorn::mine {
namespace {

constexpr int kSmallRegistry = 8;

void add_registrations(const Repository& repository, const Unit& unit, const Node& statement, Changes& changes,
                       std::vector<Effect>& found) {
  for (const Node* decorator : registrations(statement)) {
    const Node& callee = decorator_callee(decorator);
    for (const Change& change : changes.by_calling(unit, callee)) {
      if (change.of.sort != Resolution::Sort::variable) continue;
      const auto is_same = [&](const Effect& other) {
        return other.decorator == decorator && other.variable == change.of.variable;
      };
      if (std::ranges::none_of(found, is_same)) found.push_back({&statement, change.of.variable, decorator});
    }
    if (!callee.is(Kind::attribute)) continue;
    const Resolution registry = repository.resolve(unit, *callee.child(Field::value));
    if (registry.sort == Resolution::Sort::variable) found.push_back({&statement, registry.variable, decorator});
  }
}

}  // namespace

std::vector<Effect> effects(const Repository& repository, const Unit& unit) {
  std::vector<Effect> found;
  Changes changes(repository);
  for (const Node* statement : unit.statements) {
    if (statement->is(Kind::function_def) || statement->is(Kind::class_def)) {
      add_registrations(repository, unit, *statement, changes, found);
      continue;
    }
    for (const Change& change : changes.by_statement(unit, *statement)) {
      if (change.of.sort == Resolution::Sort::external) {
        // Assignments into the standard library, such as to `sys.stdout`, do not affect a model.
        if (repository.vocabulary().standard_modules.contains(top_module(change.of.path))) continue;
        found.push_back({.statement = statement, .variable = {}, .patched = change.of.path});
      } else if (std::ranges::none_of(change.of.bindings, binds_parsed_options)) {
        found.push_back({statement, change.of.variable});
      } else if (!change.attribute.empty()) {
        found.push_back({statement, change.of.variable, nullptr, change.attribute});
      }
    }
  }
  std::map<Variable, int> entries;
  for (const Effect& effect : found) entries[effect.variable] += effect.decorator != nullptr ? 1 : 0;
  for (Effect& effect : found)
    effect.is_in_large_registry = effect.decorator != nullptr && entries[effect.variable] > kSmallRegistry;
  return found;
}

bool calls_own_code(const Unit& unit, const Node& statement) {
  if (statement.is(Kind::function_def) || statement.is(Kind::class_def)) return false;
  return std::ranges::any_of(statement.walk(), [&](const Node& node) {
    const auto bindings = unit.bindings.find(callee_name(node));
    return bindings != unit.bindings.end() && !bindings->second.back().node->is(Kind::alias);
  });
}

}  // namespace kettlecorn::mine
