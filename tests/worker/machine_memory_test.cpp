#include "worker/machine_memory.hpp"

#include <gtest/gtest.h>

#include "util/files.hpp"

namespace kettlecorn {
namespace {

using Sizes = std::pair<uint64_t, uint64_t>;

Sizes total_and_available(const std::vector<std::pair<const char*, const char*>>& files) {
  const TempDir root;
  write_file(root.path() / "proc/meminfo", "MemTotal:  1000 kB\nMemFree:  10 kB\nMemAvailable:  500 kB\n");
  for (const auto& [name, text] : files) write_file(root.path() / name, text);
  const MachineMemory memory = read_machine_memory(root.path());
  return {memory.total, memory.available};
}

TEST(MachineMemory, IsTheKernelsWhereNoGroupHasALimit) {
  EXPECT_EQ(total_and_available({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", "max\n"}}),
            Sizes(1'024'000, 512'000));
}

TEST(MachineMemory, IsWithinTheLimitOfAGroupAboveOurs) {
  EXPECT_EQ(total_and_available({{"proc/self/cgroup", "0::/job/step\n"},
                                 {"sys/fs/cgroup/job/memory.max", "9000\n"},
                                 {"sys/fs/cgroup/job/memory.current", "8000\n"},
                                 {"sys/fs/cgroup/job/memory.stat", "anon 5000\ninactive_file 2000\nactive_file 500\n"},
                                 {"sys/fs/cgroup/job/step/memory.max", "max\n"}}),
            Sizes(9000, 3500));
}

TEST(MachineMemory, IsWithinTheLimitOfAContainerThatSeesOnlyItsOwnGroup) {
  EXPECT_EQ(total_and_available({{"proc/self/cgroup", "5:cpu:/a\n4:memory:/docker/ab12\n"},
                                 {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9000\n"},
                                 {"sys/fs/cgroup/memory/memory.usage_in_bytes", "8000\n"},
                                 {"sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 2000\n"}}),
            Sizes(9000, 3000));
}

}  // namespace
}  // namespace kettlecorn
