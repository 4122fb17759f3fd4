#pragma once

#include <string_view>

namespace kettlecorn {

std::string_view version();

}  // namespace kettlecorn
