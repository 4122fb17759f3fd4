// Reads the shapes that authors write in comments and docstrings, such as `x: (batch, time, 2 * dim)`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn::mine {

struct ShapeComment {
  std::vector<std::string> axes;  // in lower case; empty if the text gives the name no shape
  std::string words;              // all that is said of the name, in lower case
};

ShapeComment shape_comment(std::string_view text, std::string_view name);

}  // namespace kettlecorn::mine
