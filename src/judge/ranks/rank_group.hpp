#pragma once

#include "judge/runner.hpp"

namespace kettlecorn {

// Workers that share a folder and a loopback of their own. They are all ended when they can no longer finish a call.
std::unique_ptr<Runner> start_rank_group(const Placement& placement);

}  // namespace kettlecorn
