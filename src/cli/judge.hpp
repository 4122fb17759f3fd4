#pragma once

#include "cli/arguments.hpp"

namespace kettlecorn {

std::function<int()> declare_judge(Arguments& arguments);

}  // namespace kettlecorn
