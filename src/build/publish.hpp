// The last step of a build, and of a merge of builds.
#pragma once

#include "dataset/ledger.hpp"
#include "util/json_fwd.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {

// The `exclude_tasks` of a summary's settings: null if `set` is empty.
Json describe_benchmark(const fs::path& set, size_t tasks, int64_t traced);

// Writes the datasets, their card and summary.json. The rows take their versions from `settings`.
void publish_dataset(Store& store, Ledger& ledger, const WorkerSettings& workers, const Json& settings);

}  // namespace kettlecorn
