#pragma once

#include <optional>
#include <string>

#include "spec/task.hpp"
#include "syntax/parser.hpp"

namespace kettlecorn {

// A task as KernelBench would have it: the class is `Model`, and get_init_inputs() returns a plain list. Comments and
// layout stay. Where renaming is unsafe, or an argument cannot go by position, `Model` is a small subclass instead.
class StandardForm {
 public:
  // Nothing if the task does not parse, or lacks its class.
  static std::optional<StandardForm> of(const Task& task, Parser& parser);

  const Task& task() const { return task_; }
  // A candidate for the original task, as a `ModelNew` for this one. Nothing if it does not parse or has no such class.
  std::optional<std::string> answer(const std::string& given, Parser& parser) const;

 private:
  explicit StandardForm(const Task& task);

  std::string entry_point_;             // the original's
  std::optional<std::string> adapter_;  // the constructor that the subclass needs, if any
  Task task_;
};

}  // namespace kettlecorn
