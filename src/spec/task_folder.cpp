#include "spec/task_folder.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

// Empty for an entry that can be read, and for one that nobody would take for a task.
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

std::optional<int64_t> problem_number(std::string_view stem) { return parse_integer(stem.substr(0, stem.find('_'))); }

std::optional<int64_t> level_of_folder(const fs::path& folder) {
  const std::string name = folder.filename().string();
  return name.starts_with("level") ? parse_integer(name.substr(5)) : std::nullopt;
}

TaskOrigin origin_of_file(const fs::path& root, const fs::path& file) {
  const fs::path folder = (root / file).parent_path();
  const auto level = level_of_folder(folder);
  const bool add_level = level && !file.has_parent_path();
  const fs::path id = (add_level ? folder.filename() : file.parent_path()) / file.stem();
  return {id.string(), level.value_or(0), problem_number(file.stem().string()).value_or(-1)};
}

void number_problems(std::vector<Task>& tasks, const std::set<std::string>& unread) {
  std::map<std::pair<int64_t, int64_t>, std::string> taken;
  std::map<int64_t, std::string> causes;
  for (const Task& task : tasks) {
    const std::string& id = task.name;
    if (unread.contains(id)) continue;
    if (task.problem < 0) {
      causes.emplace(task.level, id + " starts with no number");
    } else if (const auto [first, is_new] = taken.emplace(std::pair(task.level, task.problem), id); !is_new) {
      causes.emplace(task.level, fmt::format("{} and {} start with the same number", first->second, id));
    }
  }
  std::map<int64_t, int64_t> counts;
  for (Task& task : tasks) {
    const auto cause = causes.find(task.level);
    if (cause == causes.end()) continue;
    const int64_t own = std::exchange(task.problem, ++counts[task.level]);
    if (own < 0 || own == task.problem || cause->second.empty()) continue;
    fmt::print(stderr, "kettlecorn: {}, so the tasks are numbered in order: {} is problem {}\n",
               one_line(std::exchange(cause->second, "")), one_line(task.name), task.problem);
  }
}

}  // namespace kettlecorn
