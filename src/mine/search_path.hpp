// What a repository's own files show of how its author set sys.path.
#pragma once

#include <deque>

#include "mine/modules.hpp"

namespace kettlecorn::mine {

// Adds the folders that are named beside `sys.path`, and the names under which the root folder is imported.
void extend_search_path(const std::deque<Unit>& units, ModuleTable& modules);

}  // namespace kettlecorn::mine
