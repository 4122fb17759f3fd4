// What decides a task's side of the split. It follows from the task's id, level and text, which every run folder keeps.
#pragma once

#include <string>
#include <string_view>

#include "spec/task.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn {

// The id to give split_of(). A definition is split by its own name. A task with a level or several ranks is split by
// its name, as in kernel-env. Any other is split by the id of the row that `build` makes of it, so a file and its row
// agree, whatever the file's name and place.
std::string split_id(const Task& task);

// For a task that was rewritten: if its split id is not `id` any more, adds a last comment that makes it so.
Task keeping_split_id(const Task& task, std::string_view id);
// The text as a model is shown it: without that comment, and with_own_helpers().
std::string shown_to_model(std::string_view source);

// The id of the task file that a dataset's row was built from, if that had a level, and otherwise an empty string. It
// reads the columns `synthetic`, `repo_name` and `source_path`.
std::string levelled_id(const Json& row);

}  // namespace kettlecorn
