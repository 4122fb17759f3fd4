#include "report/build_log.hpp"

#include <algorithm>
#include <map>

#include "run/shard_log.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

using Row = Database::Row;

void add_to(Counts& counts, const ClassRecord& record) {
  ++counts.classes;
  counts.runnable += record.id.empty() ? 0 : 1;
  counts.verified += record.verified_on.empty() ? 0 : 1;
  counts.pure += record.pure ? 1 : 0;
  counts.dynamic += record.dynamic ? 1 : 0;
  ++(record.drop ? counts.dropped[to_string(record.drop->reason)] : counts.rows);
}

void number_rows(std::vector<LoggedClass>& classes) {
  std::vector<LoggedClass*> rows;
  for (LoggedClass& found : classes) {
    if (!found.drop) rows.push_back(&found);
  }
  std::ranges::stable_sort(rows, {}, &LoggedClass::id);
  for (int64_t uuid = 0; LoggedClass * row : rows) row->uuid = uuid++;
}

void link_duplicates(std::vector<LoggedClass>& classes, const std::map<int64_t, int64_t>& kept) {
  for (LoggedClass& found : classes) {
    const auto link = kept.find(found.number);
    if (link == kept.end() || !found.drop || found.drop->reason != DropReason::Duplicate) continue;
    const auto row = std::ranges::lower_bound(classes, link->second, {}, &LoggedClass::number);
    if (row != classes.end() && !row->drop) found.kept = row - classes.begin();
  }
}

}  // namespace

BuildStage LoggedClass::stage() const {
  if (id.empty()) return BuildStage::Mining;
  if (!verified_on.empty()) return BuildStage::Filtering;
  return pair_key.empty() ? BuildStage::Compiling : BuildStage::Verifying;
}

LoggedBuild read_build_log(StoreSnapshot& store) {
  Database& database = store.database();
  LoggedBuild build;
  std::map<int64_t, size_t> indices;
  read_sources(database, [&](const SourceRecord& source) {
    indices[source.number] = build.sources.size();
    build.sources.push_back({source});
  });
  // A source's skipped files are entered before the source is.
  database.run("SELECT source, message FROM skipped_files WHERE source IN (SELECT number FROM sources)", {},
               [&](const Row& row) { build.sources[indices.at(row.integer(0))].skipped_files.push_back(row.text(1)); });
  read_classes(database, [&](const ClassRecord& record) {
    if (!indices.contains(record.source)) return;
    LoggedClass& found = build.classes.emplace_back(LoggedClass{record});
    found.source_index = indices.at(found.source);
    add_to(build.counts, found);
    add_to(build.sources[found.source_index].counts, found);
  });
  if (const auto record = read_shard_record(store, RunKind::Build); record && record->finished) {
    build.finished = true;
    build.settings = record->settings;
    number_rows(build.classes);
    link_duplicates(build.classes, read_duplicates(database));
  }
  return build;
}

ClassCode logged_code(StoreSnapshot& store, const ClassRecord& record) {
  ClassCode code;
  if (const auto task = store.get(record.task_key)) code.task = Json::parse(*task).at("python_code").get<std::string>();
  if (const auto stored = store.get(record.pair_key)) {
    const Json pair = Json::parse(*stored);
    code.candidate = pair.at("triton_code").get<std::string>();
    code.ops = pair.at("ops").get<std::vector<std::string>>();
    code.generator = pair.value("generator", "inductor");
    code.families = pair.value("families", code.families);
    code.fallback_cause = pair.value("fallback_cause", "");
  }
  return code;
}

}  // namespace kettlecorn
