#include "cli/commands.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include <array>

#include "util/parallel.hpp"

namespace kettlecorn {
namespace {

constexpr std::array kCommands = {
    Command{"discover", "Search GitHub for repositories, and write a list of them for build", declare_discover},
    Command{"build", "Mine repositories for modules, compile and verify them, and write a dataset", declare_build},
    Command{"merge", "Join the run folders of a build's shards into one dataset", declare_merge},
    Command{"synth", "Write synthetic tasks, for build or for training", declare_synth},
    Command{"trajectories", "Make lessons in repair and optimisation from a dataset's pairs", declare_trajectories},
    Command{"export", "Write training files, or a folder of tasks, from a dataset, a run or episodes", declare_export},
    Command{"generate", "Sample a language model's answers to a set of tasks", declare_generate},
    Command{"judge", "Give a verdict on each candidate for a task", declare_judge},
    Command{"eval", "Judge a model's answers to a set of tasks, and score them", declare_eval},
    Command{"tasks", "List a set's tasks, their splits, and which can be scored", declare_tasks},
    Command{"audit", "Judge every row of a Parquet dataset, ours or KernelBook", declare_audit},
    Command{"serve", "Serve an OpenEnv environment for reinforcement learning", declare_serve},
    Command{"episodes", "Export a server's stored episodes, or judge them again", declare_episodes},
    Command{"mcp", "Serve the judge to a coding agent, over standard input and output", declare_mcp},
    Command{"report", "Write an HTML page about a build, an eval or trajectories", declare_report},
    Command{"show", "Tell what became of one class in a build, and why", declare_show},
    Command{"fingerprint", "Print the hashes by which KernelBench's tasks are kept out of training data",
            declare_fingerprint},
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
  // With fewer arenas than cores, searches wait for their locks. Each keeps memory, and our threads are many more.
  ::mallopt(M_ARENA_MAX, core_count());
  return run_command_line(kCommands, argc, argv);
}

}  // namespace kettlecorn
