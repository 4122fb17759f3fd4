// The files of a folder of tasks, and what their paths say.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "spec/task.hpp"

namespace kettlecorn {

struct TaskFiles {
  std::vector<std::filesystem::path> files;  // relative to the folder, in natural order
  std::vector<std::string> skipped;          // "PATH: why", for whatever else may have been meant as a task
};

// The Python files in and below a folder, without hidden ones and `__init__.py`.
TaskFiles list_task_files(const std::filesystem::path& folder);

// The 12 of "12_name".
std::optional<int64_t> problem_number(std::string_view stem);
// The 2 of ".../level2".
std::optional<int64_t> level_of_folder(const std::filesystem::path& folder);
// `file` is relative to `root`. Its id is the same whether the root is its level's folder or the one above. Its problem
// is negative if its name has no number.
TaskOrigin origin_of_file(const std::filesystem::path& root, const std::filesystem::path& file);

// Numbers a level from 1, in order, unless each of its tasks has a number of its own. Those named in `unread` take a
// number then, but never cause the renumbering.
void number_problems(std::vector<Task>& tasks, const std::set<std::string>& unread = {});

}  // namespace kettlecorn
