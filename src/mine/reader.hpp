// Reads what mining uses of a folder: Python files, the Python in its documents, and the settings in its configuration.
#pragma once

#include <filesystem>
#include <vector>

#include "mine/repository.hpp"
#include "mine/scan.hpp"

namespace kettlecorn::mine {

// The files in a folder and below it that read_repository() may look at.
std::vector<std::filesystem::path> list_repository(const std::filesystem::path& folder);

RepositoryFiles read_repository(const std::filesystem::path& folder_or_file, Parser& parser,
                                std::vector<SkippedFile>& skipped);

}  // namespace kettlecorn::mine
