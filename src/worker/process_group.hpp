#pragma once

#include <sys/types.h>

#include <cstdint>

namespace kettlecorn {

// A worker leads a process group that its descendants cannot leave.
struct GroupUsage {
  int processes = 0;            // alive
  uint64_t resident_bytes = 0;  // without mapped files, which all workers share
};

GroupUsage measure_group(pid_t leader);
bool is_alive(pid_t pid);

// Kills the group and waits, for a few seconds at most, until its leader has gone.
void end_group(pid_t leader);

}  // namespace kettlecorn
