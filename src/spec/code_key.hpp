#pragma once

#include <string>
#include <string_view>

namespace kettlecorn {

// A digest of Python code that blank lines and lines of comment do not change, nor the spaces and the comment on a line
// that has no string.
std::string code_key(std::string_view code);

}  // namespace kettlecorn
