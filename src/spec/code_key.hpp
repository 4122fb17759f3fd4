#pragma once

#include <string>
#include <string_view>

namespace kettlecorn {

// A digest of Python code that ignores blank lines and comment lines. On a line with no string, it also ignores a
// trailing comment and all spaces but the indentation.
std::string code_key(std::string_view code);

}  // namespace kettlecorn
