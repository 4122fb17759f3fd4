#pragma once

#include "cli/arguments.hpp"

namespace kettlecorn {

int run_kettlecorn(int argc, const char* const* argv);

std::function<int()> declare_build(Arguments& arguments);

}  // namespace kettlecorn
