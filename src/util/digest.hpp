// The cryptographic hashes that other people's formats prescribe, as hexadecimal digits.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace kettlecorn {

std::string sha1_of(std::string_view text);
std::string sha256_of_file(const std::filesystem::path& file);

}  // namespace kettlecorn
