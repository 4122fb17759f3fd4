#pragma once

#include <sys/types.h>

#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "util/files.hpp"
#include "util/json_fwd.hpp"
#include "worker/channel.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {

// The warm Python process that workers are forked from. It runs no foreign code and never touches CUDA. When its
// channel closes, as it does however we end, it kills its workers, removes their folders and exits.
class Parent {
 public:
  // Returns at once; the first request waits for the imports.
  Parent(const WorkerSettings& settings, const std::vector<std::string>& modules);
  Parent(const Parent&) = delete;
  Parent& operator=(const Parent&) = delete;
  ~Parent();

  const fs::path& folder() const { return folder_.path(); }
  // False too if its folder has been removed, as by a cleaner of temporary files.
  bool alive() const;

  // As `import_in_parents`, for this one alone.
  void preload(const std::string& module);
  pid_t fork(const Json& setup, int channel, int log);
  // Collects a worker that has been killed, and says how it ended: its exit status, or minus the signal.
  int reap(pid_t worker);

 private:
  Json request(const Json& message, std::vector<int> descriptors);

  TempDir folder_;
  Fd their_end_;
  Channel channel_;
  pid_t pid_ = 0;
  std::set<std::string> imports_;  // guarded as those of all parents are
  std::mutex mutex_;
};

// From now on, each parent that has imported torch imports this too before it forks, if it is installed. For a slow
// import that tasks have begun to make. It must start no thread, and change nothing for code that does not import it.
void import_in_parents(const std::string& module);

}  // namespace kettlecorn
