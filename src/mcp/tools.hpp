// The judge and a set of tasks, as tools for a coding agent.
#pragma once

#include "judge/judge.hpp"
#include "mcp/server.hpp"

namespace kettlecorn::mcp {

// At most `jobs` answers are judged at once. The tools must not outlive the judge.
std::vector<Tool> judge_tools(Judge& judge, std::vector<Task> tasks, int jobs);

}  // namespace kettlecorn::mcp
