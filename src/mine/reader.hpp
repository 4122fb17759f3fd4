// Reads what mining uses of a folder: Python files, the Python in its documents, and the settings in its configuration.
#pragma once

#include <filesystem>
#include <vector>

#include "mine/repository.hpp"
#include "mine/scan.hpp"

namespace kettlecorn::mine {

RepositoryFiles read_repository(const std::filesystem::path& folder_or_file, Parser& parser,
                                std::vector<SkippedFile>& skipped);

}  // namespace kettlecorn::mine
