#pragma once

#include <set>
#include <vector>

#include "run/verdict_log.hpp"

namespace kettlecorn {

// A task that the current command selects, and the samples of it that the command will judge.
struct NamedTask {
  std::string id;
  int64_t level = 0;
  int64_t problem = 0;
  std::set<int64_t> samples;  // none for a row of the dataset that an audit does not take
  std::string code_digest;    // for an audit: uuids alone cannot tell one dataset's rows from another's
};

// What becomes of earlier verdicts that a command does not name.
enum class Unnamed : uint8_t {
  Keep,
  Refuse,  // a shard's log must hold its share alone
  Prune,
};

// The tasks of the folder's last finished eval or audit that stay beside this command's. Call it before the log is
// started anew. Throws a UserError if a verdict in the folder's file could not stay, because it would be mixed with
// other answers or other settings, or if that file is another tool's.
std::vector<LoggedTask> choose_kept_verdicts(Store& store, RunKind kind, const Json& settings, bool timing,
                                             const std::vector<NamedTask>& named, Unnamed unnamed);

}  // namespace kettlecorn
