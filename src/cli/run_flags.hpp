#pragma once

#include "cli/options.hpp"
#include "run/run.hpp"

namespace kettlecorn {

// The flags of the commands that keep a run folder.
struct RunFlags {
  CommonOptions common;
  fs::path folder;

  // Returns the --run-dir argument.
  Argument declare(Arguments& arguments, const std::string& folder_help, bool timing);
  // Also arranges that Ctrl-C says how to resume.
  RunOptions options() const;
};

}  // namespace kettlecorn
