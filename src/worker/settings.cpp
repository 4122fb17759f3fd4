#include "worker/settings.hpp"

#include <algorithm>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/process.hpp"
#include "util/text.hpp"
#include "worker/admission.hpp"

namespace kettlecorn {
namespace {

// With less, torch and the compiler would leave an honest candidate no room.
constexpr uint64_t kLeastDefaultBytes = uint64_t{1} << 30;

}  // namespace

uint64_t machine_memory_bytes() { return memory_for_workers().total; }

WorkerSettings WorkerSettings::from_environment() {
  Environment environment = current_environment();
  WorkerSettings settings{.python = environment["KETTLECORN_PYTHON"],
                          .package = environment["KETTLECORN_PACKAGE"],
                          .memory_bytes = std::max(machine_memory_bytes() / 3, kLeastDefaultBytes)};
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
