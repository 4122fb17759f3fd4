// Tasks that are files. Whatever may have been meant as a task, and is passed over, is named with the cause.
#pragma once

#include <string>
#include <vector>

#include "spec/task_set.hpp"

namespace kettlecorn {

struct TaskFiles {
  std::vector<std::filesystem::path> files;  // relative to the folder, in natural order
  std::vector<std::string> skipped;          // "PATH: why"
};

// The Python files in and below a folder, without hidden ones and `__init__.py`.
TaskFiles list_task_files(const std::filesystem::path& folder);

// What a file lacks to be a task.
std::string why_no_task(std::string_view source);

// The tasks of a folder or a checkout, each with a number of its own in its level.
std::vector<SetTask> load_task_folder(const std::filesystem::path& folder, std::vector<std::string>& skipped);

SetTask load_lone_task(const std::filesystem::path& file);

}  // namespace kettlecorn
