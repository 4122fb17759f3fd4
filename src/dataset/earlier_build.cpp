#include "dataset/earlier_build.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "dataset/files.hpp"
#include "judge/reasons.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

using Row = Database::Row;

constexpr const char* kDrop = R"(
  DROP TABLE IF EXISTS earlier_sources; DROP TABLE IF EXISTS earlier_classes; DROP TABLE IF EXISTS earlier_skipped_files;
  DROP TABLE IF EXISTS earlier_listings; DROP TABLE IF EXISTS earlier_results;)";

constexpr const char* kCopy = R"(
  CREATE TABLE earlier_sources AS SELECT * FROM sources;
  CREATE TABLE earlier_classes AS SELECT * FROM classes;
  CREATE TABLE earlier_skipped_files AS SELECT * FROM skipped_files;
  CREATE TABLE earlier_listings AS SELECT * FROM listings;
  CREATE TABLE earlier_results AS SELECT * FROM results WHERE key = 'latest build';)";

constexpr const char* kPutBack = R"(
  DELETE FROM sources; INSERT INTO sources SELECT * FROM earlier_sources;
  DELETE FROM classes; INSERT INTO classes SELECT * FROM earlier_classes;
  DELETE FROM skipped_files; INSERT INTO skipped_files SELECT * FROM earlier_skipped_files;
  DELETE FROM listings; INSERT INTO listings SELECT * FROM earlier_listings;
  INSERT OR REPLACE INTO results SELECT * FROM earlier_results;)";

// Labels are normalised, so that `./models/` matches `models`.
constexpr const char* kPlaces = R"(
  CREATE TEMP TABLE {0}places AS SELECT c.number, name, path, ifnull(id, '') AS id, repo_name,
    rtrim(CASE WHEN label LIKE './_%' THEN substr(label, 3) ELSE label END, '/') AS label
  FROM {0}classes c JOIN {0}sources s ON s.number = c.source;)";

// A class that gave no task this time, whatever the reason, counts as unreached, so that its earlier row is kept.
constexpr const char* kMatch = R"(
  CREATE INDEX temp.places_by_label ON places (name, path, label);
  CREATE INDEX temp.places_by_repository ON places (name, path, repo_name);
  CREATE TEMP TABLE reached AS
    SELECT e.number AS earlier, p.number FROM earlier_places e JOIN places p USING (name, path, label)
    WHERE e.repo_name = p.repo_name OR e.id = p.id
    UNION SELECT e.number, p.number FROM earlier_places e JOIN places p USING (name, path, repo_name) WHERE e.id = p.id;
  CREATE TEMP TABLE unreached AS
    SELECT * FROM earlier_classes WHERE number NOT IN (SELECT earlier FROM reached)
    OR (reason IS NULL AND number NOT IN (SELECT earlier FROM reached JOIN classes USING (number) WHERE id IS NOT NULL))
    ORDER BY number;)";

// The earlier build may have had other precisions. Of one class's records, a row stands for all.
constexpr const char* kCopies = R"(
  CREATE TEMP TABLE distinct_unreached AS SELECT * FROM unreached WHERE number IN (
    SELECT first_value(number) OVER (PARTITION BY source, name, path, line, CASE line WHEN 0 THEN id END
                                     ORDER BY reason IS NOT NULL, number) FROM unreached);
  DELETE FROM unreached;
  WITH RECURSIVE copies(copy) AS (SELECT 1 UNION ALL SELECT copy + 1 FROM copies WHERE copy < {0})
  INSERT INTO unreached SELECT d.* FROM distinct_unreached d, copies ORDER BY d.number, copy;)";

// Kept classes have source records of their own, since the commit may have changed.
constexpr const char* kAppend = R"(
  CREATE TEMP TABLE unreached_sources AS SELECT * FROM earlier_sources WHERE number IN (SELECT source FROM unreached);
  UPDATE unreached_sources SET number = number + {0};
  UPDATE unreached SET source = source + {0}, number = rowid - 1 + {1};
  INSERT INTO sources SELECT * FROM unreached_sources;
  INSERT INTO classes SELECT * FROM unreached;
  INSERT INTO skipped_files SELECT k.source + {0}, message FROM earlier_skipped_files k
    JOIN unreached_sources s ON s.number = k.source + {0}
    WHERE label NOT IN (SELECT label FROM sources WHERE number < {0} AND error IS NULL);)";

constexpr const char* kEarlierRows = R"(
  SELECT number FROM unreached WHERE reason IS NULL
  UNION SELECT number FROM reached WHERE earlier IN (SELECT number FROM earlier_classes WHERE reason IS NULL))";

// For each of those classes: how many rows it had, one in each precision, and whether it is only kept.
constexpr const char* kRowCounts = R"(
  SELECT u.number, rows, 1 FROM unreached u
    JOIN (SELECT id, count(*) AS rows FROM earlier_classes WHERE reason IS NULL GROUP BY id) USING (id) WHERE reason IS NULL
  UNION ALL SELECT number, count(*), 0 FROM reached
    WHERE earlier IN (SELECT number FROM earlier_classes WHERE reason IS NULL) GROUP BY number)";

// Whether a class failed to run, which says nothing against the pair that it had before.
bool failed_to_run(const Drop& drop) {
  using enum DropReason;
  constexpr std::array kFailures = {Timeout, Crash, OutOfMemory, InternalError, MissingImport, ImportFailed};
  return std::ranges::count(kFailures, drop.reason) > 0 || drop.verdict_reason == code_of(Reason::TaskError);
}

bool has_copy(Database& database) { return database.has_table("earlier_classes"); }

fs::path dataset_in(const Store& store, const char* file = kAllRowsFile) { return store.folder() / "datasets" / file; }

}  // namespace

EarlierBuild::EarlierBuild(Store& store, const WorkerSettings& workers) : store_(&store), database_(&store.database()) {
  if (const auto record = read_shard_record(store, RunKind::Build); record && record->finished) {
    database_->run_together(fmt::format("{}{}", kDrop, kCopy));
  } else if (!has_copy(*database_)) {
    read_dataset(workers);
  }
}

void EarlierBuild::read_dataset(const WorkerSettings& workers) {
  for (const char* name : {kAllRowsFile, kScrapedFile, kSyntheticFile, kPermissiveFile}) {
    const fs::path file = dataset_in(*store_, name);
    if (!is_present(file) || ParquetReader(workers, file).is_ours()) continue;
    throw UserError(file.string() + " was not written by Kettlecorn: move it, or choose another --run-dir");
  }
  if (!is_present(dataset_in(*store_))) return;

  ShardLog log(*store_, RunKind::Build, std::nullopt);
  Ledger ledger(*store_);
  ParquetReader reader(workers, dataset_in(*store_));
  const std::vector<std::string> columns = {"entry_point", "python_code", "repo_name",  "module_name",
                                            "synthetic",   "licenses",    "stars",      "sha",
                                            "repo_link",   "id",          "source_path"};
  // A source's classes must have numbers that follow each other, and the rows come in the order of their ids.
  constexpr int64_t kClassesOfSource = int64_t{1} << 32;
  std::map<std::string, int64_t> sources;
  int64_t position = 0;
  for (Json rows = reader.next(columns); !rows.empty(); rows = reader.next(columns)) {
    for (const Json& row : rows) {
      const Json origin = {row.at("repo_name"), row.at("sha"), row.at("repo_link"), row.at("stars"),
                           row.at("synthetic")};
      const auto [source, is_new] = sources.emplace(origin.dump(), std::ssize(sources));
      if (is_new)
        ledger.add(SourceRecord{source->second, origin[0], origin[0], origin[1], origin[2], origin[3], origin[4]});
      const std::string task =
          dump_json({{"entry_point", row.at("entry_point")}, {"python_code", row.at("python_code")}});
      const ClassRecord record = {.number = (source->second * kClassesOfSource) + position++,
                                  .source = source->second,
                                  .name = row.at("module_name"),
                                  .path = row.at("source_path"),
                                  .licenses = row.at("licenses"),
                                  .id = row.at("id"),
                                  .task_key = hash_hex({"row", task})};
      store_->put(record.task_key, task);
      ledger.add(record);
    }
  }
  // These classes have no pair yet, so only the copy may hold them.
  database_->run_together(
      fmt::format("{} DELETE FROM sources; DELETE FROM classes; DELETE FROM earlier_results", kCopy));
}

void EarlierBuild::find_unreached() {
  database_->run_together(fmt::format(fmt::runtime(kPlaces), "") + fmt::format(fmt::runtime(kPlaces), "earlier_") +
                          kMatch);
}

std::vector<int64_t> EarlierBuild::keep_unreached(Ledger& ledger, ShardLog& log, int64_t copies) {
  if (!has_copy(*database_)) return {};
  find_unreached();
  int64_t surplus = 0;
  std::string example;
  database_->run("SELECT count(*), name FROM unreached WHERE reason IS NULL GROUP BY id HAVING count(*) > ?", {copies},
                 [&](const Row& row) {
                   surplus += row.integer(0) - copies;
                   example = "one of " + row.text(1) + ", which has pairs in more precisions than this command makes";
                 });
  if (surplus > 0) refuse(surplus, example, "give the earlier --precision");
  database_->run_together(fmt::format(fmt::runtime(kCopies), copies));
  database_->run_together(fmt::format(fmt::runtime(kAppend), database_->integer("SELECT max(number) + 1 FROM sources"),
                                      database_->integer("SELECT max(number) + 1 FROM classes")));
  database_->run("SELECT source, min(number), count(*) FROM unreached GROUP BY source", {}, [&](const Row& row) {
    log.add({row.integer(0), row.integer(1), row.integer(2), "kept"});
  });
  std::vector<int64_t> numbers;
  database_->run("SELECT number FROM unreached", {}, [&](const Row& row) { numbers.push_back(row.integer(0)); });
  // Kept classes come last, and must not lose their places to the classes that were their duplicates.
  if (!numbers.empty()) database_->run(kEarlierRows, {}, [&](const Row& row) { ledger.prefer(row.integer(0)); });
  return numbers;
}

bool EarlierBuild::has_dataset() const { return has_copy(*database_) && is_present(dataset_in(*store_)); }

void EarlierBuild::refuse_unreached_rows() {
  if (!has_dataset()) return;
  find_unreached();
  int64_t rows = 0;
  std::string example;
  database_->run(
      "SELECT count(*), min(name || ' in ' || path || ' of ' || repo_name) FROM unreached u "
      "JOIN earlier_sources s ON s.number = u.source WHERE reason IS NULL AND id NOT IN (SELECT id FROM places)",
      {}, [&](const Row& row) { std::tie(rows, example) = std::pair(row.integer(0), row.text(1)); });
  if (rows > 0) refuse(rows, example, "choose another --run-dir");
  database_->run("DELETE FROM unreached");
}

void EarlierBuild::refuse_failed_rows() {
  if (!has_dataset()) return;
  std::map<int64_t, std::pair<int64_t, bool>> had_rows;
  database_->run(kRowCounts, {}, [&](const Row& row) {
    had_rows[row.integer(0)] = {row.integer(1), row.integer(2) != 0};
  });
  // A class has a record for each precision. It may fail in one in which it had no row.
  struct Tally {
    int64_t unmatched = 0;  // of its earlier rows
    std::vector<std::string> failures;
  };
  std::map<std::tuple<int64_t, std::string, std::string, int64_t>, Tally> classes;
  read_classes(*database_, [&](const ClassRecord& record) {
    if (!had_rows.contains(record.number)) return;
    const auto [rows, is_kept] = had_rows.at(record.number);
    Tally& tally =
        classes.try_emplace({record.source, record.name, record.path, record.line}, Tally{rows}).first->second;
    if (!record.drop) {
      --tally.unmatched;
    } else if (failed_to_run(*record.drop) || (is_kept && record.drop->reason == DropReason::Unwritable)) {
      tally.failures.push_back(fmt::format("{} in {}, which failed this time with {} ({})", record.name, record.path,
                                           to_string(record.drop->reason), record.drop->message));
    }
  });
  std::vector<std::string> failures;
  for (auto& [place, tally] : classes) {
    tally.failures.resize(std::clamp<int64_t>(tally.unmatched, 0, std::ssize(tally.failures)));
    std::ranges::move(tally.failures, std::back_inserter(failures));
  }
  if (!failures.empty()) refuse(std::ssize(failures), shorten(std::ranges::min(failures), 400), "mend that");
}

void EarlierBuild::refuse(int64_t rows, const std::string& example, const char* advice) {
  // A copy that was made from the dataset is not a whole ledger, so it cannot be restored.
  if (database_->integer("SELECT count(*) FROM earlier_results") > 0) {
    database_->run_together(kPutBack);
    const ShardRecord record = read_shard_record(*store_, RunKind::Build).value_or(ShardRecord());
    store_->settle_seed(Json::parse(record.settings).at("seed").get<uint64_t>());
    discard();
  }
  throw UserError(fmt::format("{} would lose {}, such as {}: {}, or give --prune to remove them",
                              dataset_in(*store_).string(), format_count(rows, "row"), one_line(example), advice));
}

void EarlierBuild::discard() { database_->run_together(std::string(kDrop) + "SELECT 1"); }

}  // namespace kettlecorn
