#pragma once

#include "cli/arguments.hpp"

namespace kettlecorn {

std::function<int()> declare_doctor(Arguments& arguments);

}  // namespace kettlecorn
