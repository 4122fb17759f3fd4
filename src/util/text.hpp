#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn {

std::string_view trim(std::string_view text);
bool contains(std::string_view text, std::string_view part);
std::string to_lower(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Keeps empty parts.
std::vector<std::string_view> split(std::string_view text, char separator);

// The lines of a text as people save it: without a byte-order mark or line ends (LF or CRLF).
std::vector<std::string_view> split_lines(std::string_view text);

// At most `limit` bytes, cut between characters and ending in "..." if anything was cut.
std::string shorten(std::string_view text, size_t limit);

// Each run of white space and control characters becomes one space.
std::string one_line(std::string_view text);

// "rms_norm" gives "RmsNorm".
std::string camel_case(std::string_view name);

}  // namespace kettlecorn
