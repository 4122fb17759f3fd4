// The file in which a folder of exported tasks says what each of them is.
#pragma once

#include <filesystem>
#include <vector>

#include "spec/task.hpp"

namespace kettlecorn {

// JSON Lines, with each task's `file`, its `task_id` in the set that it came from, and its source and licences.
inline constexpr const char* kTaskManifest = "kettlecorn-tasks.jsonl";

// Gives the tasks that were read from `folder` the ids in its manifest, if it has one. The id decides the split.
void restore_task_ids(const std::filesystem::path& folder, std::vector<Task>& tasks);

}  // namespace kettlecorn
