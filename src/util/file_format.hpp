#pragma once

#include <filesystem>
#include <string>

namespace kettlecorn {

// Up to `bytes` from the start of a plain file. Empty for anything else, and for a file that cannot be read.
std::string read_start(const std::filesystem::path& file, size_t bytes);

// For the message about a file that could not be read as what was expected: "a Parquet file", "a CSV table" and the
// like, by its first bytes or else its extension. Empty if it is none that is known.
std::string name_format(const std::filesystem::path& file);

}  // namespace kettlecorn
