#include "dataset/files.hpp"

#include "sources/spdx.hpp"
#include "util/error.hpp"
#include "util/typed_json.hpp"
#include "util/version.hpp"

namespace kettlecorn {
namespace {

// KernelBook's, then ours.
std::vector<Column> columns() {
  return {{"uuid", "int64"},
          {"entry_point", "string"},
          {"python_code", "string"},
          {"triton_code", "string"},
          {"original_triton_code", "string"},
          {"repo_name", "string"},
          {"module_name", "string"},
          {"synthetic", "bool"},
          {"licenses", "strings"},
          {"stars", "int64"},
          {"sha", "string"},
          {"repo_link", "string"},
          {"id", "string"},
          {"source_path", "string"},
          {"ops", "strings"},
          {"pure", "bool"},
          {"dynamic", "bool"},
          {"verified_on", "string"},
          {"max_error", "double"},
          {"speedup", "double"},
          {"torch_version", "string"},
          {"triton_version", "string"},
          {"precision", "string"},
          {"mode", "string"},
          {"generator", "string"},
          {"families", "strings"},
          {"backward", "bool"},
          {"plan", "string"}};
}

}  // namespace

Json stored_result(Store& store, const std::string& key) {
  const auto value = store.get(key);
  if (!value) throw InternalError("the store has lost the result " + key);
  return Json::parse(*value);
}

Json json_of_task(const Task& task) {
  return {{"entry_point", task.entry_point()}, {"python_code", task.source()}, {"small", json_of(task.small_sizes())}};
}

Task task_from_json(const std::string& name, const Json& task) {
  return Task({name}, task.at("python_code"), task.at("entry_point"))
      .enlarged_from(json_as<std::vector<Size>>(task.value("small", Json::array())));
}

Task stored_task(Store& store, const ClassRecord& record) {
  return task_from_json(record.name, stored_result(store, record.task_key));
}

void write_datasets(Store& store, Ledger& ledger, const WorkerSettings& settings, const Versions& versions) {
  const std::vector<std::string> files = {kScrapedFile, kSyntheticFile, kPermissiveFile, kAllRowsFile};
  const TempDir drafts(store.scratch());
  ParquetWriter writer(
      settings, drafts.path(), files, columns(),
      {{kDatasetFormatKey, std::to_string(kDatasetFormat)}, {"kettlecorn_version", std::string(version())}});
  int64_t uuid = 0;
  ledger.for_each_row([&](const ClassRecord& record, const SourceRecord& source) {
    Json row = {{"uuid", uuid++},
                {"repo_name", source.repo_name},
                {"module_name", record.name},
                {"synthetic", source.synthetic},
                {"licenses", record.licenses},
                {"stars", source.stars},
                {"sha", source.sha},
                {"repo_link", source.repo_link},
                {"id", record.id},
                {"source_path", record.path},
                {"pure", record.pure},
                {"dynamic", record.dynamic},
                {"verified_on", record.verified_on},
                {"max_error", json_of(record.max_error)},
                {"speedup", json_of(record.speedup)},
                {"torch_version", versions.torch},
                {"triton_version", versions.triton}};
    const Json task = stored_result(store, record.task_key);
    for (const char* column : {"entry_point", "python_code"}) row[column] = task.at(column);
    const Json pair = stored_result(store, record.pair_key);
    for (const char* column : {"triton_code", "original_triton_code", "ops"}) row[column] = pair.at(column);
    row["precision"] = pair.value("precision", "fp32");
    row["mode"] = pair.value("mode", "eval");
    row["generator"] = pair.value("generator", "inductor");
    row["backward"] = pair.value("backward", false);
    row["plan"] = pair.value("plan", "");
    row["families"] = pair.value("families", Json::array());
    std::vector<std::string> targets = {kAllRowsFile, source.synthetic ? kSyntheticFile : kScrapedFile};
    if (is_permissive(record.licenses)) targets.emplace_back(kPermissiveFile);
    writer.add(std::move(row), targets);
  });
  writer.finish();
  for (const std::string& file : files) store.publish(drafts.path() / file, fs::path("datasets") / file);
}

}  // namespace kettlecorn
