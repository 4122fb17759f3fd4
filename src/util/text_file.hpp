#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace kettlecorn {

inline constexpr uint64_t kMaxTextFileBytes = uint64_t{16} << 20;

// Each throws a UserError that names the file, and the cause or the limit.

// The file may be a pipe.
std::string read_limited(const std::filesystem::path& file, uint64_t max_bytes = kMaxTextFileBytes);
// A file's bytes, through decode_text().
std::string text_of_file(const std::filesystem::path& file, std::string_view bytes);
// Both, for a file that a person wrote.
std::string read_text_file(const std::filesystem::path& file, uint64_t max_bytes = kMaxTextFileBytes);

}  // namespace kettlecorn
