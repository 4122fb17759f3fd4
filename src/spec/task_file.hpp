// What a task's text shows, without running it. Only code that makes a `Task` uses this; all later code asks the
// `Task`.
#pragma once

#include <string>
#include <string_view>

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

}  // namespace kettlecorn
