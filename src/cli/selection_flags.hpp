#pragma once

#include "cli/arguments.hpp"
#include "spec/task_set.hpp"

namespace kettlecorn {

inline constexpr const char* kSetHelp =
    "A folder of tasks or of definitions, a checkout of KernelBench or ParallelKernelBench, or a Parquet file of "
    "theirs, "
    "KernelBook's or ours";

inline void declare_eval_percent(Arguments& arguments, int& percent) {
  arguments.add("--eval-percent", percent, "About how much is in the eval split; give every command the same")
      .range(0, 100)
      .placeholder("N");
}

// The flags that take part of a set.
struct SelectionFlags {
  std::string levels;
  std::string problems;
  Split split = Split::All;
  int eval_percent = kEvalPercent;

  void declare(Arguments& arguments) {
    arguments.add("--level", levels, "Take only these levels, such as 1 or 1-3").placeholder("LIST");
    arguments.add("--problems", problems, "Take only these problem numbers, such as 1,4-10").placeholder("LIST");
    arguments.choice("--split", split, kSplits, "Take only this split");
    declare_eval_percent(arguments, eval_percent);
  }
  Selection selection() const { return {levels, problems, split, eval_percent}; }
};

}  // namespace kettlecorn
