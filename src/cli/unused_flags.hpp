// Which of the judge's flags can take effect depends on the device and on the tasks.
#pragma once

#include <functional>

#include "cli/options.hpp"
#include "spec/task_set.hpp"

namespace kettlecorn {

inline const FlagNames kMultiRankFlags = {"--ranks", "--shape", "--trials"};

struct TaskKinds {
  bool single_rank = false;
  bool multi_rank = false;
  bool only_definitions = true;

  void add(const Task& task);
};

// Of the set's chosen tasks.
TaskKinds kinds_in(const std::filesystem::path& set, const Selection& selection, const CommonOptions& options);

// False only if no kernel will run on a GPU.
bool may_use_gpu(const CommonOptions& options);
void check_device_flags(const CommonOptions& options);
// `find_kinds` is called only if a flag depends on it.
void check_task_flags(const GivenFlags& given, const std::function<TaskKinds()>& find_kinds);
// For a command that never meets a multi-rank task.
void exclude_multi_rank_flags(Arguments& arguments);

}  // namespace kettlecorn
