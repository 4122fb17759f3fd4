// ParallelKernelBench keeps each `solution` in reference/<problem>_<name>.py, and makes the inputs of all in
// utils/input_output_tensors.py. Each becomes a multi-rank task of our form, with utils/ as its modules.
#pragma once

#include <optional>

#include "spec/task_set.hpp"

namespace kettlecorn {

class ParquetReader;

// The 12 of "12_name".
std::optional<int64_t> problem_number(std::string_view stem);

// The utils/ in this folder or up to two above it. Null if there is none that makes inputs.
std::shared_ptr<const Modules> find_benchmark_modules(const std::filesystem::path& folder);

Task benchmark_task(std::string name, std::string_view reference, int64_t problem,
                    std::shared_ptr<const Modules> modules);

// The tasks of a checkout, or of its reference folder. Empty for any other folder.
std::vector<SetTask> load_benchmark_folder(const std::filesystem::path& folder, std::vector<std::string>& skipped);

bool is_benchmark_table(const ParquetReader& reader);
std::vector<SetTask> load_benchmark_table(ParquetReader& reader, const std::filesystem::path& file);

}  // namespace kettlecorn
