// Writes a plan as a task, whose sizes are globals: so the judge can shrink it, and workloads can replace them.
#pragma once

#include "mine/plan.hpp"
#include "spec/workload.hpp"

namespace kettlecorn::mine {

struct NamedSize {
  Size size;
  std::string argument;  // of a constructor, that it is given as; if empty, it is only an axis
  size_t input = 0;      // the first that has it
  size_t axis = 0;
};

struct TaskText {
  std::string source;
  std::vector<NamedSize> sizes;
};

// Of an integer or a sequence of them, if those may be sizes. It has no name.
std::optional<Size> size_in(const Value& value);

TaskText task_text(Plan plan, const SliceText& slice);

}  // namespace kettlecorn::mine
