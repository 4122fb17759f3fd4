// Finds the assignments in a kernel that nothing reads.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "syntax/tree.hpp"

namespace kettlecorn::inductor {

struct Liveness {
  std::vector<const syntax::Node*> dead;
  std::map<std::string, int> reads;  // how often the rest reads each name; names that it never reads are absent
};

// Goes by name and not by flow: an assignment stays if any live statement reads its variable.
Liveness find_dead_code(const syntax::Node& function);

// The variable of `name = ...` or `name: type = ...`; null for any other statement.
const syntax::Node* assigned_name(const syntax::Node& statement);

}  // namespace kettlecorn::inductor
