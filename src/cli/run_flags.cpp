#include "cli/run_flags.hpp"

#include <unistd.h>

#include <csignal>

namespace kettlecorn {
namespace {

constexpr uint64_t kNoSeed = UINT64_MAX;

// There is nothing to clean up: the store is always consistent, and the workers die with this process.
void say_how_to_resume(int signal) {
  constexpr std::string_view kMessage = "\nkettlecorn: interrupted; the same command resumes\n";
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

Argument RunFlags::declare(Arguments& arguments, const std::string& folder_help, bool timing) {
  const Argument run_dir = arguments.add("--run-dir", folder, folder_help).placeholder("DIR");
  common.declare(arguments, timing);
  common.judge.seed = kNoSeed;
  return run_dir;
}

RunOptions RunFlags::options() const {
  for (const int signal : {SIGINT, SIGTERM}) {
    if (!folder.empty() && std::signal(signal, say_how_to_resume) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  return {.folder = folder,
          .workers = common.worker_settings(),
          .judge = common.judge,
          .seed = common.judge.seed == kNoSeed ? std::nullopt : std::optional(common.judge.seed),
          .threads = common.jobs};
}

}  // namespace kettlecorn
