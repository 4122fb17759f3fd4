// Equivalents, in plain PyTorch, of the small helpers that models take from frameworks: base classes, loggers,
// initialisers, registries and thin layers. A slice copies them like code of its own repository.
//
// A file of substitutes/ has the names of its `__all__` in the `MODULES` that it lists, and in their submodules, for
// when that package is not installed. The dotted names in a `REPLACES` are gone from their libraries, and always
// replaced. A file is not used for a repository that overrides one of its `KEYS` in a registry. An equivalent must fail
// on any option that it does not implement.
#pragma once

#include <deque>
#include <optional>
#include <string>

#include "mine/repository.hpp"

namespace kettlecorn::mine {

// The start of the paths of a fetched package's files; the package's name follows.
inline constexpr std::string_view kPackagesFolder = "<packages>/";

void add_substitutes(std::deque<Unit>& units, Parser& parser);
bool is_substitute(const Unit& unit);

// The one of `missing` that is this dotted name or a module above it; empty if there is none.
std::string missing_part(const NameSet& missing, const std::string& dotted);
// What stands for a library's dotted name, when the packages in `missing` are not installed.
std::optional<Resolution> find_substitute(const Repository& repository, const std::string& dotted,
                                          const NameSet& missing);
// A name of substitutes/stand_ins.py; unbound if it has none such.
Resolution find_stand_in(const Repository& repository, const std::string& name);

}  // namespace kettlecorn::mine
