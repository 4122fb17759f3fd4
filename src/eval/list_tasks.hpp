#pragma once

#include "run/run.hpp"
#include "spec/task_set.hpp"

namespace kettlecorn {

struct ListOptions {
  RunOptions run;
  fs::path tasks;
  Selection selection;
  bool check = true;  // run each task, to see whether it can be scored
  bool json = false;
};

// Prints a line for each task, and the totals.
void list_tasks(const ListOptions& options);

}  // namespace kettlecorn
