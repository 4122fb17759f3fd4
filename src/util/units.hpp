#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kettlecorn {

// "16 MiB", "1.5 GiB", "12 bytes".
std::string format_bytes(uint64_t bytes);

// "8s", "3m 05s", "2h 10m".
std::string format_duration(double seconds);

// "1 row", "2 rows"; `plural` is for words that take more than an "s".
std::string format_count(int64_t count, std::string_view noun, std::string_view plural = {});

// Nothing unless all of the text is one decimal integer.
std::optional<int64_t> parse_integer(std::string_view text);

}  // namespace kettlecorn
