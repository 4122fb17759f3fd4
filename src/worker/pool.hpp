#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "worker/settings.hpp"
#include "worker/worker.hpp"

namespace kettlecorn {

struct SpawnOptions {
  std::vector<fs::path> readable;  // beside the system's and Python's folders
  std::vector<fs::path> writable;  // folders, beside its scratch folder
  std::string gpu;                 // its CUDA_VISIBLE_DEVICES; empty hides every GPU
  uint64_t memory_bytes = 0;       // 0: as the settings say
  // The workers that are given one folder from make_folder() are a group: they share it, and a loopback of their own.
  fs::path group;
  const Worker* leader = nullptr;  // the group's first worker, which must not have run foreign code yet
};

// Forks sandboxed workers from one warm parent, which imports the given modules of `kettlecorn.worker` and calls their
// `warm_up()`. Thread-safe.
class Pool {
 public:
  Pool(WorkerSettings settings, std::vector<std::string> modules);

  // Lets the parent import in the background. spawn() does this if it is needed.
  void start();
  // For the workers that are spawned from now on: see `import_in_parents`.
  void preload(const std::string& module);
  // Throws a UserError if the machine cannot confine the worker.
  Worker spawn(const SpawnOptions& options = {});
  // A folder that is removed even if we are killed.
  TempDir make_folder();

  const WorkerSettings& settings() const { return settings_; }

 private:
  std::shared_ptr<Parent> parent();

  WorkerSettings settings_;
  std::vector<std::string> modules_;
  std::mutex mutex_;
  std::shared_ptr<Parent> parent_;
};

// What these sandbox layers leave open, or an empty string.
std::string sandbox_gap(const std::vector<std::string>& layers);

}  // namespace kettlecorn
