#include "spec/task_folder.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "spec/parallel_bench.hpp"
#include "spec/task_file.hpp"
#include "spec/task_manifest.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kUnnumbered = -1;

std::optional<int64_t> level_of_folder(const fs::path& folder) {
  const std::string name = folder.filename().string();
  return name.starts_with("level") ? parse_integer(name.substr(5)) : std::nullopt;
}

bool has_levels(const fs::path& folder) {
  std::error_code ignored;
  return std::ranges::any_of(fs::directory_iterator(folder, ignored),
                             [](const auto& entry) { return entry.is_directory() && level_of_folder(entry.path()); });
}

// A task's id is the same whether its file, its level's folder or the whole checkout was named.
SetTask file_task(const fs::path& root, const fs::path& file, std::string source) {
  const fs::path folder = (root / file).parent_path();
  const auto level = level_of_folder(folder);
  const bool add_level = level && !file.has_parent_path();
  const std::string stem = file.stem().string();
  const fs::path id = (add_level ? folder.filename() : file.parent_path()) / stem;
  std::string entry_point = is_multi_rank(source) ? "" : guess_entry_point(source, stem);
  return {{id.string(), std::move(source), std::move(entry_point)},
          level.value_or(0),
          problem_number(stem).value_or(kUnnumbered)};
}

// A level whose files do not each start with a number of their own is numbered from 1, in order.
void number_problems(std::vector<SetTask>& tasks, const std::set<std::string>& unread) {
  std::map<std::pair<int64_t, int64_t>, std::string> taken;
  std::map<int64_t, std::string> causes;
  for (const SetTask& task : tasks) {
    const std::string& id = task.task.name;
    if (unread.contains(id)) continue;
    if (task.problem < 0) {
      causes.emplace(task.level, id + " starts with no number");
    } else if (const auto [first, is_new] = taken.emplace(std::pair(task.level, task.problem), id); !is_new) {
      causes.emplace(task.level, fmt::format("{} and {} start with the same number", first->second, id));
    }
  }
  std::map<int64_t, int64_t> counts;
  for (SetTask& task : tasks) {
    const auto cause = causes.find(task.level);
    if (cause == causes.end()) continue;
    const int64_t own = std::exchange(task.problem, ++counts[task.level]);
    if (own < 0 || own == task.problem || cause->second.empty()) continue;
    fmt::print(stderr, "kettlecorn: {}, so the tasks are numbered in order: {} is problem {}\n",
               one_line(std::exchange(cause->second, "")), one_line(task.task.name), task.problem);
  }
}

// Empty for what is in order, and for what nobody would take for a task.
std::string why_passed_over(const fs::directory_entry& entry) {
  std::error_code ignored;
  const std::string name = to_lower(entry.path().filename().string());
  if (entry.is_directory(ignored)) {
    if (entry.is_symlink(ignored)) return "it is a link to a folder, and those are not followed";
    return ::access(entry.path().c_str(), R_OK | X_OK) == 0 ? "" : "no permission to read it";
  }
  if (name.ends_with(".py")) return entry.is_regular_file(ignored) ? "" : "it is a broken link, or no plain file";
  return name.ends_with(".py.txt") || name.ends_with(".ipynb") ? "its name does not end in .py" : "";
}

}  // namespace

TaskFiles list_task_files(const fs::path& folder) {
  TaskFiles found;
  std::error_code error;
  fs::recursive_directory_iterator it(folder, fs::directory_options::skip_permission_denied, error);
  for (; !error && it != fs::recursive_directory_iterator(); it.increment(error)) {
    const fs::path file = it->path().lexically_relative(folder);
    if (file.filename().string().starts_with('.') || file.filename() == "__init__.py") {
      it.disable_recursion_pending();
    } else if (const std::string why = why_passed_over(*it); !why.empty()) {
      found.skipped.push_back(fmt::format("{}: {}", file.string(), why));
    } else if (to_lower(file.extension().string()) == ".py" && it->is_regular_file(error)) {
      found.files.push_back(file);
    }
  }
  if (!error && ::access(folder.c_str(), R_OK | X_OK) != 0) error = {errno, std::generic_category()};
  if (error) throw UserError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  std::ranges::sort(found.files,
                    [](const fs::path& a, const fs::path& b) { return ::strverscmp(a.c_str(), b.c_str()) < 0; });
  std::ranges::sort(found.skipped);
  return found;
}

std::string why_no_task(std::string_view source) {
  return defines(source, "get_inputs") ? "it defines no module class, and no solution()" : "it defines no get_inputs()";
}

std::vector<SetTask> load_task_folder(const fs::path& folder, std::vector<std::string>& skipped) {
  if (std::vector<SetTask> tasks = load_benchmark_folder(folder, skipped); !tasks.empty()) {
    number_problems(tasks, {});
    return tasks;
  }
  const fs::path root = has_levels(folder / "KernelBench") ? folder / "KernelBench" : folder;
  const bool levelled = has_levels(root);
  const TaskFiles found = list_task_files(root);
  skipped.insert(skipped.end(), found.skipped.begin(), found.skipped.end());
  std::vector<SetTask> tasks;
  std::set<std::string> unread;
  for (const fs::path& file : found.files) {
    const auto skip = [&](std::string_view why) { skipped.push_back(fmt::format("{}: {}", file.string(), why)); };
    if (levelled && !level_of_folder(*file.begin())) {
      skip("it is in no level's folder");
      continue;
    }
    try {
      SetTask task = file_task(root, file, read_python_file(root / file));
      // A numbered file of a level is meant as a task: if it is broken, it is shown as a bad one.
      if (looks_like_task(task.task.source) || (task.level > 0 && task.problem >= 0)) {
        tasks.push_back(std::move(task));
      } else {
        skip(why_no_task(task.task.source));
      }
    } catch (const UserError& error) {
      skip(replace_all(error.what(), (root / file).string(), "it"));
      // It holds its place while the tasks are numbered, so that the answers to the others still find them.
      unread.insert(tasks.emplace_back(file_task(root, file, "")).task.name);
    }
  }
  number_problems(tasks, unread);
  std::erase_if(tasks, [&](const SetTask& task) { return unread.contains(task.task.name); });
  return tasks;
}

SetTask load_lone_task(const fs::path& file) {
  Task read = read_task_file(file);
  SetTask task = file_task(file.parent_path(), file.filename(), std::move(read.source));
  task.task.modules = std::move(read.modules);
  if (task.problem < 0) task.problem = 1;
  std::vector<SetTask> tasks = {std::move(task)};
  restore_task_ids(file.parent_path(), tasks);
  return std::move(tasks.front());
}

}  // namespace kettlecorn
