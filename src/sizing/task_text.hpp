// Writes sizes into a task's text. All else stays as it is.
#pragma once

#include <optional>

#include "spec/workload.hpp"
#include "syntax/tree.hpp"

namespace kettlecorn::sizing {

// `workloads` take the place of the task's own, if they are given.
std::string with_globals(const syntax::Tree& task, const std::vector<Size>& sizes,
                         const std::optional<std::vector<Workload>>& workloads);

}  // namespace kettlecorn::sizing
