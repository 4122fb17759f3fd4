#include "worker/settings.hpp"

#include <unistd.h>

#include <fstream>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/process.hpp"
#include "util/text.hpp"

namespace kettlecorn {

uint64_t machine_memory_bytes() {
  const auto physical = static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
  uint64_t limit = 0;
  return (std::ifstream("/sys/fs/cgroup/memory.max") >> limit) ? std::min(physical, limit) : physical;
}

WorkerSettings WorkerSettings::from_environment() {
  Environment environment = current_environment();
  WorkerSettings settings{.python = environment["KETTLECORN_PYTHON"],
                          .package = environment["KETTLECORN_PACKAGE"],
                          .memory_bytes = machine_memory_bytes() / 3};
  if (settings.python.empty()) settings.python = "python3";
  if (settings.package.empty()) settings.package = fs::read_symlink("/proc/self/exe").parent_path().parent_path();
  if (!fs::exists(settings.package / "worker" / "parent.py")) {
    throw UserError("the kettlecorn Python package is not at " + settings.package.string() +
                    ": run the `kettlecorn` command that pip or make installed");
  }
  for (const std::string_view layer : split(environment["KETTLECORN_SANDBOX_SKIP"], ',')) {
    if (!trim(layer).empty()) settings.skipped_layers.emplace_back(trim(layer));
  }
  return settings;
}

}  // namespace kettlecorn
