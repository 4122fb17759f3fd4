#pragma once

#include "cli/arguments.hpp"
#include "judge/options.hpp"
#include "util/parallel.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {

// The flags of every command that judges.
struct CommonOptions {
  JudgeOptions judge;
  int jobs = core_count();
  bool json = false;
  double memory_gib = 0;
  double total_memory_gib = 0;
  bool allow_weak_sandbox = false;
  GivenFlags given;
  std::vector<Precision>* precisions = nullptr;  // if set, --precision takes a list

  // Set other defaults first. Without `timing`, the flags about timing are left out and nothing is timed.
  void declare(Arguments& arguments, bool timing = true);
  void declare_precision(Arguments& arguments);
  void declare_profile(Arguments& arguments);
  void declare_memory(Arguments& arguments);
  // Also puts --total-memory into force.
  WorkerSettings worker_settings() const;
};

}  // namespace kettlecorn
