#pragma once

#include "cli/arguments.hpp"

namespace kettlecorn {

int run_kettlecorn(int argc, const char* const* argv);

std::function<int()> declare_discover(Arguments& arguments);
std::function<int()> declare_build(Arguments& arguments);
std::function<int()> declare_eval(Arguments& arguments);
std::function<int()> declare_audit(Arguments& arguments);
std::function<int()> declare_tasks(Arguments& arguments);

}  // namespace kettlecorn
