#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "run/run.hpp"
#include "worker/gpus.hpp"
#include "worker/pool.hpp"

namespace kettlecorn {

// KernelBench's own checks of correctness, with their weaknesses, so that our figures can be set beside published ones:
// one process for both models, seed 42, training mode, five trials on the task's inputs, and a fixed `allclose`. A task
// is shrunk as the judge shrinks it. Nothing is timed. Thread-safe.
class KernelBenchHarness {
 public:
  KernelBenchHarness(Run& run, const WorkerSettings& settings);

  StoredVerdict check(const Task& task, const Candidate& candidate);

 private:
  Verdict run_checks(const Task& task, const Candidate& candidate, const TaskReport& report);

  Run* run_;
  Pool pool_;
  std::vector<GpuInfo> gpus_;
  std::vector<std::mutex> gpu_locks_;
  std::atomic<size_t> next_gpu_ = 0;
};

}  // namespace kettlecorn
