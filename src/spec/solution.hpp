// The JSON in which SOL-ExecBench and FlashInfer-Bench keep an answer.
#pragma once

#include <filesystem>

#include "spec/candidate.hpp"

namespace kettlecorn {

// Whether a text is meant as one, and not as Python or as other JSON.
bool is_solution(std::string_view text);

// Throws a UserError, which starts with `name`, if it is faulty.
Candidate parse_solution(const std::string& name, std::string_view text);

// A solution's file, or a Python file with those that it imports.
Candidate read_candidate(const std::filesystem::path& file);

}  // namespace kettlecorn
