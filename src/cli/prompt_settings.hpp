#pragma once

#include <filesystem>

#include "cli/options.hpp"

namespace kettlecorn {

// If generate wrote this folder of answers: takes the rules, precision, mode, ranks and shape that its prompts stated,
// except those whose flags are given, and prints which it took.
void adopt_prompt_settings(const std::filesystem::path& folder, CommonOptions& options);

}  // namespace kettlecorn
