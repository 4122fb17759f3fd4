#pragma once

#include "judge/session.hpp"

namespace kettlecorn {

// Calls a candidate that has passed once more, at the task's full size. If that fails, a note says why.
void add_profile(Session& session, Verdict& verdict);

}  // namespace kettlecorn
