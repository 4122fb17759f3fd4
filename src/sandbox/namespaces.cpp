#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <string_view>

#include "sandbox/sandbox.hpp"
#include "util/fd.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

bool write_setting(const char* path, std::string_view text) {
  const Fd file(::open(path, O_WRONLY | O_CLOEXEC));
  return file && ::write(file.get(), text.data(), text.size()) == static_cast<ssize_t>(text.size());
}

bool bind_to_itself(const std::string& path) {
  return ::mount(path.c_str(), path.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0;
}

// A user namespace may not clear the flags that a mount came with, so they are repeated.
bool remount_read_only(const std::string& path) {
  struct statvfs info {};
  if (::statvfs(path.c_str(), &info) != 0) return true;  // out of our reach, so out of the worker's too
  if ((info.f_flag & ST_RDONLY) != 0) return true;
  const unsigned long kept = info.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC);
  return ::mount(nullptr, path.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | kept, nullptr) == 0 ||
         errno == EINVAL;  // hidden by a later mount
}

std::vector<std::string> mount_points() {
  std::vector<std::string> points;
  const std::string table = read_file("/proc/self/mountinfo");
  for (const std::string_view line : split_lines(table)) {
    const auto fields = split(line, ' ');
    if (fields.size() > 4) points.push_back(replace_all(replace_all(fields[4], "\\040", " "), "\\134", "\\"));
  }
  return points;
}

}  // namespace

bool enter_namespaces() {
  const std::string user = std::to_string(::geteuid());
  const std::string group = std::to_string(::getegid());
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWNS) != 0) return false;
  // Without the maps the process only sees itself as `nobody`; it is as confined.
  write_setting("/proc/self/setgroups", "deny");
  write_setting("/proc/self/uid_map", user + " " + user + " 1");
  write_setting("/proc/self/gid_map", group + " " + group + " 1");
  return true;
}

bool mount_read_only(const SandboxPolicy& policy) {
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) return false;
  std::vector<std::string> writable;
  for (const std::string& path : policy.writable) {
    writable.push_back(fs::weakly_canonical(path));
    if (!bind_to_itself(writable.back())) return false;
  }
  // CUDA names its threads through /proc, so only the kernel's settings there are closed.
  writable.emplace_back("/proc");
  bind_to_itself("/proc/sys");
  bind_to_itself("/proc/sysrq-trigger");
  return std::ranges::all_of(mount_points(), [&](const std::string& point) {
    return std::ranges::count(writable, point) > 0 || remount_read_only(point);
  });
}

}  // namespace kettlecorn
