#pragma once

#include <cstdint>
#include <filesystem>

namespace kettlecorn {

struct MachineMemory {
  uint64_t total = 0;
  uint64_t available = 0;  // unused by any program, or holding only files that the kernel can drop
};

// The machine's memory, within the limit of every control group that this process is in, as a container or a batch
// scheduler sets them. `root` holds proc/ and sys/.
MachineMemory read_machine_memory(const std::filesystem::path& root = "/");

}  // namespace kettlecorn
