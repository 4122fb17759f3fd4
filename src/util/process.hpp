#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace kettlecorn {

using Environment = std::map<std::string, std::string>;

Environment current_environment();

// The first executable of this name on PATH.
std::optional<std::filesystem::path> find_program(const std::string& name);

// Starts a trusted program in a session of its own, with no shell and no standard input. descriptors[i] becomes its
// descriptor i + 1, and it gets no other.
pid_t start_process(const std::vector<std::string>& command, const Environment& environment,
                    const std::vector<int>& descriptors);

struct ProcessResult {
  int status = 0;  // the exit status, or 128 plus the signal
  bool timed_out = false;
  std::string out;
  std::string err;
};

// Runs a trusted program to its end. Throws a UserError if it is not installed.
ProcessResult run_process(const std::vector<std::string>& command, double timeout_seconds,
                          const Environment& environment = current_environment());

}  // namespace kettlecorn
