// Classes that a decorator enters in a registry, and the dictionaries that ask for them: `dict(type="ResNet",
// depth=50)`.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "mine/unit.hpp"

namespace kettlecorn::mine {

inline constexpr std::string_view kRegistryKey = "type";

struct Registered {
  std::vector<Definition> classes;
  std::vector<Mention> configurations;  // dictionaries, as displays or as calls of `dict`
};

// By each class's name, and by any name that its decorator gives it.
std::map<std::string, Registered, std::less<>> index_registered(const std::deque<Unit>& units);

// The decorators of a definition that enter it in a registry, and so do not change what it computes.
std::vector<const Node*> registrations(const Node& statement);
// What a decorator calls: `a.b` for both `@a.b` and `@a.b()`.
const Node& decorator_callee(const Node* decorator);
// The dictionary in which this node is the string under kRegistryKey, or null.
const Node* configuration_naming(const Node& node);

}  // namespace kettlecorn::mine
