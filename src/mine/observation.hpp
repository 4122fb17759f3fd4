// Reads what kettlecorn.worker.probe_record saw of a class inside a larger model.
#pragma once

#include <vector>

#include "mine/cut.hpp"
#include "mine/evidence.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn::mine {

// Keyword arguments that cannot be written down are left out, and so are positional ones from the first such on.
std::vector<Example> read_observations(const Json& report, const Repository& repository, const Cut& source);

}  // namespace kettlecorn::mine
