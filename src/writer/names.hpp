// Names for launchers and variables, taken from the task.
#pragma once

#include <string>
#include <string_view>

#include "writer/trace.hpp"

namespace kettlecorn::writer {

// "RMSNorm" gives "rms_norm".
std::string snake_case(std::string_view name);
std::string upper_case(std::string text);
// Without outer underscores and a final number: "_fc1" gives "fc".
std::string plain_name(std::string_view name);
// What the expression is a part or a view of, or an empty string.
std::string name_of(const Trace& trace, const syntax::Node& expression);
// A short word for a layer of this class, such as "norm".
std::string layer_name(const std::string& class_name);

}  // namespace kettlecorn::writer
