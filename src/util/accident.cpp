#include "util/accident.hpp"

#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "util/error.hpp"

namespace kettlecorn {

bool is_outside_signal(int signal) {
  constexpr std::array kOutsideSignals = {SIGHUP, SIGINT, SIGQUIT, SIGKILL, SIGUSR1, SIGUSR2, SIGTERM, SIGXCPU};
  return std::ranges::count(kOutsideSignals, signal) > 0;
}

bool ErrorCauses::is_accident() const { return is_disk_full(text) || is_outside_signal(child_signal); }

void require_room_for_workers() { require_room(std::filesystem::temp_directory_path()); }

void require_room(const std::filesystem::path& folder) {
  constexpr uint64_t kLeastBytes = 4 << 20;
  constexpr uint64_t kLeastFiles = 64;
  struct statvfs disk {};
  if (::statvfs(folder.c_str(), &disk) != 0) return;
  // Some file systems report no sizes.
  const bool few_bytes = disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < kLeastBytes;
  const bool few_files = disk.f_files > 0 && disk.f_ffree < kLeastFiles;
  if (few_bytes || few_files) {
    throw InternalError(folder.string() + ": the disk is full; once it has room, the same command resumes");
  }
}

}  // namespace kettlecorn
