#pragma once

#include "dataset/ledger.hpp"
#include "spec/task.hpp"
#include "store/parquet.hpp"
#include "worker/versions.hpp"

namespace kettlecorn {

inline constexpr const char* kAllRowsFile = "dataset.parquet";
inline constexpr const char* kScrapedFile = "scrape_dataset.parquet";
inline constexpr const char* kSyntheticFile = "synthetic_dataset.parquet";
inline constexpr const char* kPermissiveFile = "dataset_permissive.parquet";

// The result that a record's `task_key` or `pair_key` names.
Json stored_result(Store& store, const std::string& key);
Json json_of_task(const Task& task);
Task task_from_json(const std::string& name, const Json& task);
Task stored_task(Store& store, const ClassRecord& record);

// Writes the ledger's rows to the four files under datasets/. Each appears whole or not at all.
void write_datasets(Store& store, Ledger& ledger, const WorkerSettings& settings, const Versions& versions);

}  // namespace kettlecorn
