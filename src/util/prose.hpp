// Lists within sentences.
#pragma once

#include <string>
#include <vector>

namespace kettlecorn {

// "a, b and c", or past `most` items "a, b and 3 more".
std::string listed(std::vector<std::string> items, size_t most);
std::vector<std::string> in_backticks(std::vector<std::string> names);

}  // namespace kettlecorn
