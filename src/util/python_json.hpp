#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "util/json_fwd.hpp"

namespace kettlecorn {

// parse_json() for what Python's `json` writes beyond the standard: NaN and Infinity become null, and half of a
// surrogate pair, as in a reply that was cut off, becomes U+FFFD.
std::optional<Json> parse_python_json(std::string_view text, std::string* error = nullptr);

}  // namespace kettlecorn
