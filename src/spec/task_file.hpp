// What a task's text shows, without running it. A `Task` holds this, so no later code searches the text.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn {

struct TaskOutline {
  struct Class {
    std::string name;
    bool is_module = false;
    bool is_used = false;  // something else in the file builds or extends it
  };

  struct Function {
    std::string name;
    bool is_used = false;
  };

  explicit TaskOutline(std::string_view source = {});

  // Whether the file defines, imports or assigns get_inputs, get_init_inputs, solution and WORKLOADS.
  bool has_inputs = false;
  bool has_init_inputs = false;
  bool has_solution = false;
  bool has_workloads = false;
  std::string model;                       // the name under which to take its `Model`; empty if it has none of its own
  std::vector<std::string> model_callers;  // where `Model` is a function, the classes that call it
  std::vector<Class> classes;              // that may be the task's, where `model` may not
  std::vector<Function> functions;         // that may be the task's, if it has no get_init_inputs()
  std::string split_id;                    // from the comment that keeping_split_id() adds

  // The task's class: `Model`, however the file binds it; or else the one that the file is named after, as in `Net.py`
  // or `12_Net.py`; or else the last module class that is not used. Empty if there is no class but a `<Name>New`.
  std::string entry_point(std::string_view file_stem = {}) const;
  // The task's function, in a file with no `Model` and no unused module class: the one that the file is named after; or
  // else `run`; or else the last that is neither used nor private. Empty if there is none.
  std::string function(std::string_view file_stem = {}) const;

  // With a class or solution().
  bool is_task() const { return has_inputs && (has_solution || !entry_point().empty()); }
};

// How a last line starts that says which id decides the task's split.
inline constexpr std::string_view kSplitComment = "# Kettlecorn splits this task as ";

}  // namespace kettlecorn
