#include "cli/commands.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include <array>

#include "cli/arguments.hpp"
#include "cli/doctor.hpp"
#include "cli/judge.hpp"

namespace kettlecorn {
namespace {

constexpr std::array kCommands = {
    Command{"discover", "Search GitHub for repositories, and write a list of them for build", declare_discover},
    Command{"build", "Mine repositories for modules, compile and verify them, and write a dataset", declare_build},
    Command{"judge", "Give a verdict on each candidate for a task", declare_judge},
    Command{"eval", "Judge a model's answers to a set of tasks, and score them", declare_eval},
    Command{"tasks", "List a set's tasks, their splits, and which can be scored", declare_tasks},
    Command{"audit", "Judge every row of a Parquet dataset, ours or KernelBook", declare_audit},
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
  ::mallopt(M_ARENA_MAX, 2);  // our threads mostly wait, and an arena for each would keep all that it ever held
  return run_command_line(kCommands, argc, argv);
}

}  // namespace kettlecorn
