// Python with {placeholders}. Braces around anything but a name are left as they are.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn::synth {

using Bindings = std::map<std::string, std::string, std::less<>>;
using NameSet = std::set<std::string, std::less<>>;

bool is_identifier(std::string_view text);

NameSet placeholders_in(std::string_view text);

// The names outside placeholders, less attributes.
NameSet identifiers_in(std::string_view text);

// Replaces the placeholders that are bound. A formula gets brackets unless it stands alone as an argument.
std::string fill(std::string_view text, const Bindings& bindings);

// The first separator outside brackets and quotes, or the end. npos if these do not balance before it.
size_t find_separator(std::string_view text, char separator);

// Splits where the separator is outside brackets and quotes, and trims the parts. Empty if these do not balance.
std::vector<std::string> split_code(std::string_view text, char separator);

}  // namespace kettlecorn::synth
