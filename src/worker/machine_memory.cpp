#include "worker/machine_memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "util/text.hpp"

namespace kettlecorn {
namespace {

namespace fs = std::filesystem;

// What the two versions of control groups call things.
struct Hierarchy {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* stat_prefix;
};
constexpr Hierarchy kVersion1 = {"sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"};
constexpr Hierarchy kVersion2 = {"sys/fs/cgroup", "memory.max", "memory.current", ""};

// Nothing if the file is missing, or says "max".
std::optional<uint64_t> number_in(const fs::path& file) {
  uint64_t number = 0;
  return (std::ifstream(file) >> number) ? std::optional(number) : std::nullopt;
}

// From a file whose lines start with a name and a number.
std::optional<uint64_t> field_in(const fs::path& file, const std::string& name) {
  std::ifstream in(file);
  std::string key;
  for (uint64_t number = 0; in >> key >> number; in.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (key == name) return number;
  }
  return std::nullopt;
}

void apply_limit(const fs::path& folder, const Hierarchy& names, uint64_t physical, MachineMemory& memory) {
  const uint64_t limit = number_in(folder / names.limit).value_or(physical);
  if (limit >= physical) return;
  uint64_t used = number_in(folder / names.usage).value_or(0);
  for (const char* cache : {"inactive_file", "active_file"}) {
    used -= std::min(used, field_in(folder / "memory.stat", std::string(names.stat_prefix) + cache).value_or(0));
  }
  memory.total = std::min(memory.total, limit);
  memory.available = std::min(memory.available, limit - std::min(limit, used));
}

}  // namespace

MachineMemory read_machine_memory(const fs::path& root) {
  const uint64_t installed_kib = static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE) >> 10;
  const uint64_t physical = field_in(root / "proc/meminfo", "MemTotal:").value_or(installed_kib) << 10;
  MachineMemory memory = {physical, field_in(root / "proc/meminfo", "MemAvailable:").value_or(physical >> 10) << 10};
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3 || !(fields[1].empty() || contains(fields[1], "memory"))) continue;
    const Hierarchy& names = fields[1].empty() ? kVersion2 : kVersion1;
    // Any group above ours may have the limit. A container may see only its own, in place of the topmost.
    fs::path folder = root / names.mount;
    apply_limit(folder, names, physical, memory);
    for (const fs::path& name : fs::path(line.substr(fields[2].data() - line.data())).relative_path()) {
      apply_limit(folder /= name, names, physical, memory);
    }
  }
  return memory;
}

}  // namespace kettlecorn
