#include "worker/gpus.hpp"

#include <cstdlib>

#include "util/process.hpp"
#include "util/text.hpp"

namespace kettlecorn {

std::vector<GpuInfo> select_gpus(const std::vector<GpuInfo>& all, std::string_view visible) {
  std::vector<GpuInfo> chosen;
  for (std::string_view entry : split(visible, ',')) {
    entry = trim(entry);
    size_t index = 0;
    while (index < all.size() && entry != std::to_string(index) &&
           !(entry.starts_with("GPU-") && all[index].id.starts_with(entry))) {
      ++index;
    }
    if (index == all.size()) break;
    chosen.push_back(all[index]);
  }
  return chosen;
}

std::vector<GpuInfo> find_gpus() {
  const auto program = find_program("nvidia-smi");
  if (!program) return {};
  const ProcessResult result =
      run_process({*program, "--query-gpu=uuid,name,compute_cap,memory.total", "--format=csv,noheader,nounits"}, 60);
  if (result.status != 0) return {};
  std::vector<GpuInfo> all;
  for (const std::string_view line : split_lines(result.out)) {
    const auto fields = split(line, ',');
    if (fields.size() != 4) continue;
    const auto field = [&](size_t index) { return std::string(trim(fields[index])); };
    all.push_back({field(0), field(1), field(2), std::strtoull(field(3).c_str(), nullptr, 10) << 20});
  }
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  return visible == nullptr ? all : select_gpus(all, visible);
}

}  // namespace kettlecorn
