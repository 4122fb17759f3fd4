#pragma once

#include <sys/types.h>

#include <set>

#include "judge/ranks/collectives.hpp"
#include "util/fd.hpp"

namespace kettlecorn {

enum class Hardware { SymmetricMemory, Multicast };
inline constexpr auto kHardware = names_of<Hardware>("symmetric_memory", "multicast");
constexpr auto& enum_names(Hardware) { return kHardware; }

// What one rank says that it is doing. The rank appends lines of JSON to shared memory, so they can be read while it is
// stuck and after it has died. A forged entry can only end a call sooner, or change a message.
class RankLog {
 public:
  RankLog(int rank, pid_t pid);

  // For the rank: where it writes its entries, and its stack.
  std::vector<int> descriptors() const { return {entries_.get(), stack_.get()}; }

  void begin_call();
  // Whether there was anything new.
  bool read(CollectiveMatcher& matcher);

  // Processor time, in seconds.
  double busy_seconds() const;
  // Asks a rank that has not returned: "at line 12".
  std::string location() const;

  bool compiling = false;
  int64_t symmetric_bytes = 0;  // the most that one call allocated
  std::set<Hardware> needs;     // that it has asked for, and that is absent

 private:
  struct Entry;

  void take(const Entry& entry, CollectiveMatcher& matcher);

  int rank_;
  pid_t pid_;
  Fd entries_;
  Fd stack_;
  off_t read_ = 0;
  int64_t allocated_ = 0;
  std::string last_signal_;  // through symmetric memory, for which the host does not wait
};

}  // namespace kettlecorn
