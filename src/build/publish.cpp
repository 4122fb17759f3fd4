#include "build/publish.hpp"

#include <fmt/core.h>

#include "dataset/card.hpp"
#include "dataset/files.hpp"
#include "dataset/summary.hpp"
#include "util/json.hpp"
#include "util/units.hpp"

namespace kettlecorn {

Json describe_benchmark(const fs::path& set, size_t tasks, int64_t traced) {
  if (set.empty()) return nullptr;
  return {{"set", fs::weakly_canonical(set).filename().string()}, {"tasks", tasks}, {"traced", traced}};
}

void publish_dataset(Store& store, Ledger& ledger, const WorkerSettings& workers, const Json& settings) {
  write_datasets(store, ledger, workers,
                 {.torch = settings.at("torch_version"), .triton = settings.at("triton_version")});
  if (settings.at("keep_benchmarks") == true && settings.at("exclude_tasks").is_null()) {
    fmt::print(stderr, "kettlecorn: no benchmark was excluded, so rows may match KernelBench's tasks\n");
  }
  if (const int64_t excluded = ledger.count().dropped["excluded"];
      excluded > 0 && settings.at("keep_benchmarks") == false) {
    fmt::print(stderr,
               "kettlecorn: excluded {} like a benchmark's tasks; --keep-benchmarks keeps those like KernelBench's\n",
               format_count(excluded, "class", "classes"));
  }
  write_card(store, ledger, settings);
  write_summary(store, ledger, settings);
}

}  // namespace kettlecorn
