#include "cli/commands.hpp"

#include <sys/resource.h>

#include <array>

#include "cli/arguments.hpp"
#include "cli/doctor.hpp"

namespace kettlecorn {
namespace {

constexpr std::array kCommands = {
    Command{"doctor", "Show versions, devices and sandbox layers, and what to do about anything missing",
            declare_doctor},
};

// Each job holds several descriptors, and the usual soft limit is 1,024.
void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

int run_kettlecorn(int argc, const char* const* argv) {
  raise_descriptor_limit();
  return run_command_line(kCommands, argc, argv);
}

}  // namespace kettlecorn
