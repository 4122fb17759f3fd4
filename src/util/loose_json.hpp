#pragma once

#include <string>
#include <string_view>

namespace kettlecorn {

// Mends what Python's `json` and people write beyond the standard. NaN and Infinity become null; half of a surrogate
// pair, as in a reply that was cut off, becomes U+FFFD; line comments and trailing commas go. Lines keep their numbers.
std::string to_standard_json(std::string_view text);

}  // namespace kettlecorn
