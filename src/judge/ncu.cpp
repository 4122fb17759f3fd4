#include "judge/ncu.hpp"

#include <algorithm>

namespace kettlecorn {
namespace {

constexpr double kSectorBytes = 32;

constexpr const char* kNanoseconds = "gpu__time_duration.sum";
constexpr const char* kPrograms = "launch__grid_size";
constexpr const char* kThreads = "launch__block_size";
constexpr const char* kRegisters = "launch__registers_per_thread";
constexpr const char* kStaticShared = "launch__shared_mem_per_block_static";
constexpr const char* kDynamicShared = "launch__shared_mem_per_block_dynamic";
constexpr const char* kReadFromMemory = "dram__bytes_read.sum";
constexpr const char* kSectorsLoaded = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum";
constexpr const char* kSectorsStored = "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum";
constexpr const char* kSectorsSpilled = "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum";
constexpr const char* kPercentLoaded = "smsp__sass_average_data_bytes_per_sector_mem_global_op_ld.pct";
constexpr const char* kPercentStored = "smsp__sass_average_data_bytes_per_sector_mem_global_op_st.pct";
constexpr const char* kTensorPercent = "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed";

double metric(const ProfiledLaunch& launch, const char* name) {
  const auto found = launch.metrics.find(name);
  return found != launch.metrics.end() && found->second > 0 ? found->second : 0;
}

double tensor_time(const ProfiledLaunch& launch) {
  return metric(launch, kTensorPercent) * metric(launch, kNanoseconds);
}

CountedLaunch counts_of(const ProfiledLaunch& launch) {
  const auto get = [&](const char* name) { return metric(launch, name); };
  const auto whole = [](double value) { return static_cast<int>(std::min(value, 1e9)); };
  const double loaded = kSectorBytes * get(kSectorsLoaded) * get(kPercentLoaded) / 100;
  const double stored = kSectorBytes * get(kSectorsStored) * get(kPercentStored) / 100;
  const double touched = kSectorBytes * (get(kSectorsLoaded) + get(kSectorsStored));
  // Bulk copies touch no sectors of the first cache, and show only as reads from memory.
  const double unexplained = get(kReadFromMemory) - kSectorBytes * get(kSectorsLoaded);
  const double copied = unexplained > get(kReadFromMemory) / 4 ? unexplained : 0;
  const double threads = std::max(1.0, get(kPrograms) * get(kThreads));
  return {.call = {launch.name},
          .programs = get(kPrograms),
          .loaded = loaded + copied,
          .stored = stored,
          .wasted = std::max(0.0, touched - loaded - stored),
          .distinct = std::min(loaded + copied, get(kReadFromMemory)) + stored,
          .resources = KernelResources{.threads = whole(get(kThreads)),
                                       .registers = whole(get(kRegisters)),
                                       .spilled_bytes = whole(kSectorBytes * get(kSectorsSpilled) / threads),
                                       .shared_memory = whole(get(kStaticShared) + get(kDynamicShared))},
          .milliseconds = get(kNanoseconds) / 1e6,
          .is_native = true};
}

}  // namespace

std::vector<std::string> ncu_metrics() {
  return {kNanoseconds,   kPrograms,       kThreads,       kRegisters,     kStaticShared,
          kDynamicShared, kReadFromMemory, kSectorsLoaded, kSectorsStored, kSectorsSpilled,
          kPercentLoaded, kPercentStored,  kTensorPercent};
}

// The products that nothing else accounts for are shared among the launches by their time on the tensor cores.
void use_counters(CountedCall& call, const std::vector<ProfiledLaunch>& profiled, double products) {
  std::erase_if(call.launches, [](const CountedLaunch& launch) { return !launch.is_counted; });
  for (const CountedLaunch& launch : call.launches) {
    products -= launch.is_operator ? launch.call.product_work() : launch.on_tensor_cores + launch.off_tensor_cores;
  }
  double all_tensor_time = 0;
  for (const ProfiledLaunch& launch : profiled) all_tensor_time += tensor_time(launch);
  for (const ProfiledLaunch& launch : profiled) {
    CountedLaunch& counted = call.launches.emplace_back(counts_of(launch));
    if (all_tensor_time > 0) counted.on_tensor_cores = std::max(0.0, products) * tensor_time(launch) / all_tensor_time;
  }
}

}  // namespace kettlecorn
