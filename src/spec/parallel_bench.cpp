#include "spec/parallel_bench.hpp"

#include <fmt/core.h>

#include "spec/input_excerpt.hpp"
#include "spec/task_file.hpp"
#include "spec/task_folder.hpp"
#include "store/parquet.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr const char* kInputMaker = "utils/input_output_tensors.py";
constexpr int kFoldersAbove = 2;

// The defaults are the benchmark's.
constexpr const char* kGetInputs = R"(


def get_inputs(rank, world_size, shape=(1024, 1024), dtype=None, trial=0, device=None):
    import torch
    from utils.input_output_tensors import create_input_tensor

    return create_input_tensor(rank, world_size, {}, shape, dtype or torch.bfloat16, trial=trial, device=device)
)";

// The source is all that a model is shown, and the shapes of the inputs are written only in the benchmark's module.
std::string input_comment(const Modules* modules, int64_t problem) {
  if (modules == nullptr || !modules->contains(kInputMaker)) return "";
  const std::string excerpt = excerpt_for_problem(modules->at(kInputMaker), "create_input_tensor", problem);
  if (excerpt.empty()) return "";
  std::string comment =
      "\n\n# It returns the arguments of `solution`. This is the part that runs for this problem:\n#\n";
  for (const std::string_view line : split_lines(excerpt))
    comment += fmt::format("#{}{}\n", line.empty() ? "" : " ", line);
  return comment;
}

std::string first_text(const Json& row, std::initializer_list<const char*> columns) {
  for (const char* column : columns) {
    if (row.contains(column) && row[column].is_string()) return row[column];
  }
  return "";
}

}  // namespace

std::optional<int64_t> problem_number(std::string_view stem) { return parse_integer(stem.substr(0, stem.find('_'))); }

std::shared_ptr<const Modules> find_benchmark_modules(const fs::path& folder) {
  std::error_code ignored;
  fs::path root = fs::weakly_canonical(folder, ignored);
  for (int above = 0; above <= kFoldersAbove; ++above, root = root.parent_path()) {
    if (!fs::is_regular_file(root / kInputMaker, ignored)) continue;
    Modules modules;
    for (const fs::path& file : find_python_files(root / "utils")) {
      modules["utils" / file] = read_python_file(root / "utils" / file);
    }
    return std::make_shared<const Modules>(std::move(modules));
  }
  return nullptr;
}

Task benchmark_task(std::string name, std::string_view reference, int64_t problem,
                    std::shared_ptr<const Modules> modules) {
  std::string source(reference.substr(0, reference.find_last_not_of(" \t\r\n") + 1));
  if (!defines(source, "get_inputs"))
    source += fmt::format(kGetInputs, problem) + input_comment(modules.get(), problem);
  return {.name = std::move(name), .source = std::move(source), .modules = std::move(modules)};
}

std::vector<SetTask> load_benchmark_folder(const fs::path& folder, std::vector<std::string>& skipped) {
  std::error_code ignored;
  const fs::path references = folder.filename() == "reference" ? folder : folder / "reference";
  if (!fs::is_directory(references, ignored) || !fs::exists(references.parent_path() / kInputMaker, ignored)) return {};
  const auto modules = find_benchmark_modules(references);
  std::vector<SetTask> tasks;
  const TaskFiles found = list_task_files(references);
  skipped.insert(skipped.end(), found.skipped.begin(), found.skipped.end());
  for (const fs::path& file : found.files) {
    const std::string stem = file.stem().string();
    const auto problem = problem_number(stem);
    try {
      if (!problem || file.has_parent_path()) throw UserError("it is not named <problem>_<name>.py, in reference/");
      tasks.push_back({benchmark_task(stem, read_python_file(references / file), *problem, modules), 0, *problem});
    } catch (const UserError& error) {
      skipped.push_back(fmt::format("{}: {}", file.string(), error.what()));
    }
  }
  return tasks;
}

bool is_benchmark_table(const ParquetReader& reader) {
  return reader.has("problem_id") && (reader.has("reference_code") || (reader.has("code") && !reader.has("level")));
}

std::vector<SetTask> load_benchmark_table(ParquetReader& reader, const fs::path& file) {
  const auto modules = find_benchmark_modules(fs::absolute(file).parent_path());
  const std::vector<std::string> columns = {"problem_id", "reference_code", "code", "stem", "name", "reference_path"};
  std::vector<SetTask> tasks;
  for (Json rows = reader.next(columns); !rows.empty(); rows = reader.next(columns)) {
    for (const Json& row : rows) {
      const Json& id = row.at("problem_id");
      const auto problem = id.is_number() ? id.get<int64_t>() : problem_number(first_text(row, {"problem_id"}));
      const std::string code = first_text(row, {"reference_code", "code"});
      if (!problem || code.empty()) {
        throw UserError(fmt::format("{}: row {} lacks its problem_id or its code", file.string(), tasks.size()));
      }
      if (!modules && !defines(code, "get_inputs")) {
        throw UserError(fmt::format("{} holds no inputs: put ParallelKernelBench's {} in its folder or up to two above",
                                    file.string(), kInputMaker));
      }
      std::string stem = fs::path(first_text(row, {"stem", "name", "reference_path"})).stem().string();
      if (problem_number(stem) != problem) stem = fmt::format("{}{}{}", *problem, stem.empty() ? "" : "_", stem);
      tasks.push_back({benchmark_task(stem, code, *problem, modules), 0, *problem});
    }
  }
  return tasks;
}

}  // namespace kettlecorn
