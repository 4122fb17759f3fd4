// What a repository shows about how a class is used.
#pragma once

#include <string>
#include <vector>

#include "mine/evaluate.hpp"

namespace kettlecorn::mine {

// One place that makes an instance: in the code, a test, a `__main__` block or a document.
struct Example {
  Value model;   // a call, with the arguments that could be worked out
  Value inputs;  // likewise for the call of that instance; no items if there is none
};

// Distinct examples, the most complete first.
std::vector<Example> find_examples(Evaluator& evaluator, const ClassInfo& info);

// The values that a name is given anywhere in a file (as a keyword, default, option or attribute), then in the
// repository's configuration files and in the options of its other scripts.
Values find_hints(Evaluator& evaluator, const Unit& unit, const std::string& name);

// The configuration files, or parts of them, that have the most of the fields that are read of `name`, as dictionaries.
Values find_configurations(const Repository& repository, const Unit& unit, const std::string& name,
                           const NameSet& fields);

// The strings that a file compares with a name, or uses as keys of a table that the name indexes.
Values find_choices(const Unit& unit, const std::string& name);

}  // namespace kettlecorn::mine
