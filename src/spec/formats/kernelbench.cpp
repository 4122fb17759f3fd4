// Python files with a task each: KernelBench's `level1/19_ReLU.py`, or any other folder of them. And its Parquet files.
#include <fmt/core.h>

#include <algorithm>

#include "spec/formats/format.hpp"
#include "spec/formats/table.hpp"
#include "spec/python_file.hpp"
#include "spec/task_folder.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

bool has_levels(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(fs::directory_iterator(folder, ignored),
                             [](const auto& entry) { return entry.is_directory() && level_of_folder(entry.path()); });
}

std::optional<Task> read_one(const fs::path& file, const std::string& source) {
  return Task({file.string()}, source).guessing_from(file.stem().string());
}

Task file_task(const fs::path& root, const fs::path& file, const std::string& source) {
  return Task(origin_of_file(root, file), source).guessing_from(file.stem().string());
}

std::vector<Task> read_folder(const fs::path& folder, std::vector<std::string>& skipped) {
  const fs::path root = has_levels(folder / "KernelBench") ? folder / "KernelBench" : folder;
  const bool levelled = has_levels(root);
  const TaskFiles found = list_task_files(root);
  skipped.insert(skipped.end(), found.skipped.begin(), found.skipped.end());
  std::vector<Task> tasks;
  std::set<std::string> unread;
  for (const fs::path& file : found.files) {
    const auto skip = [&](std::string_view why) { skipped.push_back(fmt::format("{}: {}", file.string(), why)); };
    if (levelled && !level_of_folder(*file.begin())) {
      skip("it is in no level's folder");
      continue;
    }
    try {
      Task task = file_task(root, file, read_python_file(root / file));
      // A numbered file of a level is meant as a task: if it is broken, it is shown as a bad one.
      if (task.outline().is_task() || task.is_function() || (task.level > 0 && task.problem >= 0)) {
        tasks.push_back(std::move(task));
      } else {
        skip(task.outline().has_inputs ? "it defines no module class, and no function to judge"
                                       : "it defines no get_inputs()");
      }
    } catch (const UserError& error) {
      skip(replace_all(error.what(), (root / file).string(), "it"));
      // It keeps its number while the tasks are numbered, so that the answers to the others still find them.
      unread.insert(tasks.emplace_back(file_task(root, file, "")).name);
    }
  }
  number_problems(tasks, unread);
  std::erase_if(tasks, [&](const Task& task) { return unread.contains(task.name); });
  return tasks;
}

std::optional<std::vector<Task>> read_table(ParquetReader& reader) {
  const std::vector<std::string> columns = {"code", "level", "name", "problem_id"};
  if (!std::ranges::all_of(columns, [&](const std::string& column) { return reader.has(column); })) return std::nullopt;
  return read_rows(reader, columns, [](const TableRow& row) {
    const int64_t level = row.number("level");
    const std::string name = row.text("name");
    const std::string id =
        fmt::format("level{}/{}", level, name.ends_with(".py") ? fs::path(name).stem().string() : name);
    std::string source = row.text("code");
    return Task({id, level, row.number("problem_id")}, std::move(source), "Model");
  });
}

}  // namespace

const TaskFormat kKernelBench = {
    .name = "KernelBench",
    .read_file = read_one,
    .read_folder = read_folder,
    .read_table = read_table,
    .columns = "code, level, name, problem_id",
};

}  // namespace kettlecorn
