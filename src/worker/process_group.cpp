#include "worker/process_group.hpp"

#include <dirent.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <memory>
#include <string>
#include <thread>

#include "util/clock.hpp"

namespace kettlecorn {
namespace {

constexpr double kExitSeconds = 5;

struct Status {
  bool alive = false;
  uint64_t threads = 0;
  uint64_t resident_bytes = 0;
};

Status status_of(pid_t pid) {
  Status status;
  uint64_t total = 0;
  uint64_t files = 0;
  std::ifstream file("/proc/" + std::to_string(pid) + "/status");
  for (std::string line; std::getline(file, line);) {
    const auto number = [&] { return std::strtoull(line.c_str() + line.find(':') + 1, nullptr, 10); };
    if (line.starts_with("State:")) status.alive = line.find_first_of("ZX", 6) == std::string::npos;
    if (line.starts_with("VmRSS:")) total = number() << 10;
    if (line.starts_with("RssFile:")) files = number() << 10;
    if (line.starts_with("Threads:")) status.threads = number();
  }
  status.resident_bytes = total - std::min(total, files);
  return status;
}

}  // namespace

GroupUsage measure_group(pid_t leader) {
  GroupUsage usage;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(::opendir("/proc"), ::closedir);
  while (const dirent* entry = folder ? ::readdir(folder.get()) : nullptr) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (pid <= 0 || ::getpgid(pid) != leader) continue;
    const Status status = status_of(pid);
    usage.processes += status.alive ? 1 : 0;
    usage.resident_bytes += status.resident_bytes;
  }
  return usage;
}

bool is_alive(pid_t pid) { return status_of(pid).alive; }

void end_group(pid_t leader) {
  ::kill(leader, SIGKILL);  // it may not lead its group yet
  ::kill(-leader, SIGKILL);
  const Stopwatch watch;
  // The last thread to go releases the GPU, long after the first. Reaping it before then would hold up every fork.
  const auto is_leaving = [&] {
    const Status status = status_of(leader);
    return status.alive || status.threads > 1;
  };
  while (is_leaving() && watch.seconds() < kExitSeconds) std::this_thread::sleep_for(std::chrono::milliseconds(2));
}

}  // namespace kettlecorn
