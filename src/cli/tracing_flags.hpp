#pragma once

#include "cli/options.hpp"

namespace kettlecorn {

// The flags of a command that traces tasks, and judges none.
inline void declare_tracing(Arguments& arguments, CommonOptions& common) {
  arguments.add("--timeout", common.judge.timeout_seconds, "The limit for tracing one task")
      .range(0.1, 1e6)
      .placeholder("SECONDS");
  arguments.add("-j,--jobs", common.jobs, "How many tasks are traced at once").range(1, 4096);
  arguments.flag("--allow-weak-sandbox", common.allow_weak_sandbox,
                 "Run even if the kernel cannot confine foreign code");
}

}  // namespace kettlecorn
