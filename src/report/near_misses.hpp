#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn {

// Up to `most` of the names that `name` may have been meant for, nearest first.
std::vector<std::string> near_misses(std::string_view name, const std::vector<std::string_view>& names, size_t most);

}  // namespace kettlecorn
