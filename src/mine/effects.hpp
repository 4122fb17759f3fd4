// What a file's top-level statements do to objects that they do not bind: `TABLE["a"] = f`, `@MODELS.register`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mine/repository.hpp"

namespace kettlecorn::mine {

struct Effect {
  const Node* statement;
  Variable variable;                            // what it changes
  const Node* decorator = nullptr;              // the registration that does so
  std::optional<std::string> only_attribute{};  // for command-line options: the one that it sets
  bool is_in_large_registry = false;            // then it is included only if the slice names it or its key
  std::string patched{};                        // instead of a variable: the dotted name in a library that it assigns
};

std::vector<Effect> effects(const Repository& repository, const Unit& unit);
// Whether running the statement calls a function or class of its own file.
bool calls_own_code(const Unit& unit, const Node& statement);

}  // namespace kettlecorn::mine
