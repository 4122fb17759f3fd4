// ParallelKernelBench keeps each `solution` in reference/<problem>_<name>.py, and makes the inputs of all in
// utils/input_output_tensors.py. Each becomes a multi-rank task with a get_inputs() that calls it, and utils/ as its
// modules.
#include <fmt/core.h>

#include "spec/formats/format.hpp"
#include "spec/formats/input_excerpt.hpp"
#include "spec/formats/table.hpp"
#include "spec/python_file.hpp"
#include "spec/task_folder.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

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

// The utils/ in this folder or up to two above it. Null if there is none that makes inputs.
std::shared_ptr<const Modules> find_benchmark_modules(const fs::path& folder) {
  std::error_code ignored;
  fs::path root = fs::weakly_canonical(folder, ignored);
  for (int above = 0; above <= kFoldersAbove; ++above, root = root.parent_path()) {
    if (!fs::is_regular_file(root / kInputMaker, ignored)) continue;
    Modules modules;
    for (const fs::path& file : find_files(root / "utils", ".py")) {
      modules["utils" / file] = read_python_file(root / "utils" / file);
    }
    return std::make_shared<const Modules>(std::move(modules));
  }
  return nullptr;
}

Task benchmark_task(TaskOrigin origin, std::string_view reference, std::shared_ptr<const Modules> modules) {
  std::string source(reference.substr(0, reference.find_last_not_of(" \t\r\n") + 1));
  if (!TaskOutline(source).has_inputs)
    source += fmt::format(kGetInputs, origin.problem) + input_comment(modules.get(), origin.problem);
  return {std::move(origin), std::move(source), "", std::move(modules)};
}

std::optional<Task> read_one(const fs::path& file, const std::string& source) {
  const auto problem = problem_number(file.stem().string());
  if (!problem) return std::nullopt;
  const Task task({}, source);
  if (task.outline().has_inputs || !task.is_multi_rank()) return std::nullopt;
  auto modules = find_benchmark_modules(fs::absolute(file).parent_path());
  if (!modules) return std::nullopt;
  return benchmark_task({file.string(), 0, *problem}, source, std::move(modules));
}

// A checkout, or its reference folder.
std::vector<Task> read_folder(const fs::path& folder, std::vector<std::string>& skipped) {
  const fs::path references = folder.filename() == "reference" ? folder : folder / "reference";
  if (!is_folder(references) || !is_present(references.parent_path() / kInputMaker)) return {};
  const auto modules = find_benchmark_modules(references);
  std::vector<Task> tasks;
  const TaskFiles found = list_task_files(references);
  skipped.insert(skipped.end(), found.skipped.begin(), found.skipped.end());
  for (const fs::path& file : found.files) {
    const std::string stem = file.stem().string();
    const auto problem = problem_number(stem);
    try {
      if (!problem || file.has_parent_path()) throw UserError("it is not named <problem>_<name>.py, in reference/");
      tasks.push_back(benchmark_task({stem, 0, *problem}, read_python_file(references / file), modules));
    } catch (const UserError& error) {
      skipped.push_back(fmt::format("{}: {}", file.string(), error.what()));
    }
  }
  number_problems(tasks);
  return tasks;
}

std::optional<std::vector<Task>> read_table(ParquetReader& reader) {
  const bool has_code = reader.has("reference_code") || (reader.has("code") && !reader.has("level"));
  if (!reader.has("problem_id") || !has_code) return std::nullopt;
  const std::string file = reader.path().string();
  const auto modules = find_benchmark_modules(fs::absolute(file).parent_path());
  const std::vector<std::string> columns = {"problem_id", "reference_code", "code", "stem", "name", "reference_path"};
  return read_rows(reader, columns, [&](const TableRow& row) {
    const Json& id = row.values.at("problem_id");
    const auto problem = id.is_number() ? id.get<int64_t>() : problem_number(row.any_text({"problem_id"}).value_or(""));
    const std::string code = row.any_text({"reference_code", "code"}).value_or("");
    if (!problem || code.empty())
      throw UserError(fmt::format("{}: row {} lacks its problem_id or its code", file, row.position));
    if (!modules && !TaskOutline(code).has_inputs) {
      throw UserError(fmt::format("{} holds no inputs: put ParallelKernelBench's {} in its folder or up to two above",
                                  file, kInputMaker));
    }
    std::string stem = fs::path(row.any_text({"stem", "name", "reference_path"}).value_or("")).stem().string();
    if (problem_number(stem) != problem) stem = fmt::format("{}{}{}", *problem, stem.empty() ? "" : "_", stem);
    return benchmark_task({stem, 0, *problem}, code, modules);
  });
}

}  // namespace

const TaskFormat kParallelKernelBench = {
    .name = "ParallelKernelBench",
    .read_file = read_one,
    .read_folder = read_folder,
    .read_table = read_table,
    .columns = "problem_id, reference_code",
};

}  // namespace kettlecorn
