#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace kettlecorn {

struct WorkerSettings {
  std::filesystem::path python;
  std::filesystem::path package;            // the folder of the `kettlecorn` Python package
  uint64_t memory_bytes = 0;                // resident memory allowed to one worker with its descendants
  bool allow_weak_sandbox = false;          // run even where the kernel cannot confine files or the network
  std::vector<std::string> skipped_layers;  // sandbox layers to leave off

  // Reads KETTLECORN_PYTHON, which the console script sets, KETTLECORN_PACKAGE and KETTLECORN_SANDBOX_SKIP. The memory
  // limit is a third of the machine's.
  static WorkerSettings from_environment();
};

// The machine's memory, or the container's limit where that is lower.
uint64_t machine_memory_bytes();

}  // namespace kettlecorn
