#include "sources/limits.hpp"

namespace kettlecorn {

ProcessResult run_limited(std::vector<std::string> command, const Environment& environment) {
  static const bool can_limit = find_program("setpriv") && find_program("prlimit") && find_program("timeout");
  if (can_limit) {
    // `timeout` passes the signal on to the programs that the command has started.
    command.insert(command.begin(), {"setpriv", "--pdeathsig=TERM", "timeout", "0", "prlimit",
                                     "--fsize=" + std::to_string(SourceLimits{}.archive_bytes)});
  }
  return run_process(command, kMaxFetchSeconds, environment);
}

}  // namespace kettlecorn
