// What can be told about a task from its text, without running it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "spec/python_file.hpp"
#include "spec/task.hpp"

namespace kettlecorn {

// The task's class: `Model`, however the file binds it; or else the one that the file is named after, as in `Net.py` or
// `12_Net.py`; or else the last module class that nothing else in the file builds or extends. Empty if there is no
// class but a `<Name>New`.
std::string guess_entry_point(std::string_view source, std::string_view file_stem = {});

// Whether a file has `get_inputs`, and such a class or `solution`.
bool looks_like_task(std::string_view source);

// Whether a file defines, imports or assigns the global name.
bool defines(std::string_view source, std::string_view name);

// Whether a task is one for several ranks: it has `solution`, and no `get_init_inputs` with a module class.
bool is_multi_rank(std::string_view source);

// The entry point and the modules: what determines a task's results besides its source. For keys in a store.
std::string context_of(const Task& task);

// One file's task. A ParallelKernelBench reference gets its inputs from its checkout.
Task read_task_file(const std::filesystem::path& file);

// The Python files in a folder and below it, relative to it and in natural order: `2_a.py` comes before `10_a.py`.
// Hidden folders and links to folders are passed over.
std::vector<std::filesystem::path> find_python_files(const std::filesystem::path& folder);

}  // namespace kettlecorn
