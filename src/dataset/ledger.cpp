#include "dataset/ledger.hpp"

#include <fmt/core.h>

#include "judge/verdict.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

using Row = Database::Row;
using Value = Database::Value;

constexpr const char* kTables = R"(
  DROP TABLE IF EXISTS sources; DROP TABLE IF EXISTS classes; DROP TABLE IF EXISTS skipped_files;
  CREATE TABLE sources (number INTEGER PRIMARY KEY, label TEXT, repo_name TEXT, sha TEXT, repo_link TEXT,
                        stars INTEGER, synthetic INTEGER, error TEXT);
  CREATE TABLE classes (number INTEGER PRIMARY KEY, source INTEGER, name TEXT, path TEXT, line INTEGER, licenses TEXT,
                        reason TEXT, message TEXT, id TEXT, task_key TEXT, pair_key TEXT, verified_on TEXT,
                        pure INTEGER, max_error TEXT, speedup TEXT, dynamic INTEGER);
  CREATE TABLE skipped_files (source INTEGER, message TEXT);
  CREATE INDEX classes_by_source ON classes (source);
  CREATE INDEX classes_by_id ON classes (id);
  CREATE INDEX skipped_files_by_source ON skipped_files (source);
  DROP TABLE IF EXISTS temp.preferred; CREATE TEMP TABLE preferred (number INTEGER PRIMARY KEY))";
constexpr int kClassColumns = 16;

Value or_null(const std::string& text) { return text.empty() ? Value(nullptr) : Value(text); }
std::string as_text(std::optional<double> number) { return number ? fmt::format("{}", *number) : ""; }
std::optional<double> as_number(const std::string& text) {
  return text.empty() ? std::nullopt : std::optional(std::strtod(text.c_str(), nullptr));
}

SourceRecord read_source(const Row& row, int first) {
  return {row.integer(first),  row.text(first + 1),    row.text(first + 2),         row.text(first + 3),
          row.text(first + 4), row.integer(first + 5), row.integer(first + 6) != 0, row.text(first + 7)};
}

std::optional<Drop> read_drop(const std::string& name, const std::string& message) {
  if (name.empty()) return std::nullopt;
  const auto reason = kDropReasons.find(name);
  if (!reason) throw UserError("the store has a drop reason of a later release: upgrade Kettlecorn");
  // Format 1 has no column for a verdict's reason, and stores "reason: message".
  const bool is_verdict = kStatuses.find(name) && contains(message, ": ");
  return Drop{*reason, message, false, is_verdict ? message.substr(0, message.find(": ")) : ""};
}

ClassRecord read_class(const Row& row) {
  return {.number = row.integer(0),
          .source = row.integer(1),
          .name = row.text(2),
          .path = row.text(3),
          .line = row.integer(4),
          .licenses = Json::parse(row.text(5)),
          .drop = read_drop(row.text(6), row.text(7)),
          .id = row.text(8),
          .task_key = row.text(9),
          .pair_key = row.text(10),
          .verified_on = row.text(11),
          .pure = row.integer(12) != 0,
          .dynamic = row.integer(15) != 0,
          .max_error = as_number(row.text(13)),
          .speedup = as_number(row.text(14))};
}

}  // namespace

Ledger::Ledger(Store& store) : database_(&store.database()) { database_->run_together(kTables); }

void Ledger::add(const SourceRecord& source) {
  database_->run("INSERT INTO sources VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                 {source.number, source.label, source.repo_name, source.sha, source.repo_link, source.stars,
                  int64_t{source.synthetic}, or_null(source.error)});
}

void Ledger::add(const ClassRecord& record) {
  const auto& drop = record.drop;
  database_->run(
      "INSERT OR REPLACE INTO classes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {record.number, record.source, record.name, record.path, record.line, dump_json(record.licenses),
       drop ? Value(kDropReasons.of(drop->reason)) : nullptr, drop ? Value(drop->message) : nullptr, or_null(record.id),
       or_null(record.task_key), or_null(record.pair_key), or_null(record.verified_on), int64_t{record.pure},
       or_null(as_text(record.max_error)), or_null(as_text(record.speedup)), int64_t{record.dynamic}});
}

void Ledger::add_skipped_file(int64_t source, const std::string& message) {
  database_->run("INSERT INTO skipped_files VALUES (?, ?)", {source, message});
}

std::pair<ClassRecord, SourceRecord> Ledger::find(int64_t number) {
  std::pair<ClassRecord, SourceRecord> found;
  database_->run("SELECT c.*, s.* FROM classes c JOIN sources s ON s.number = c.source WHERE c.number = ?", {number},
                 [&](const Row& row) {
                   found = {read_class(row), read_source(row, kClassColumns)};
                 });
  return found;
}

void Ledger::prefer(int64_t number) { database_->run("INSERT INTO preferred VALUES (?)", {number}); }

void Ledger::drop(int64_t number, const Drop& drop) {
  database_->run("UPDATE classes SET reason = ?, message = ? WHERE number = ?",
                 {kDropReasons.of(drop.reason), drop.message, number});
}

// The table outlives the constructor, so that it is still right if a refused build puts the earlier ledger back.
void Ledger::start_linking_duplicates() {
  database_->run_together(
      "DROP TABLE IF EXISTS duplicates; CREATE TABLE duplicates (number INTEGER PRIMARY KEY, kept INTEGER)");
}

void Ledger::link_duplicate(int64_t number, int64_t kept) {
  database_->run("INSERT INTO duplicates VALUES (?, ?)", {number, kept});
}

std::string Ledger::origin(int64_t number) {
  std::string origin;
  database_->run(
      "SELECT name || ' in ' || path || ' of ' || repo_name FROM classes c JOIN sources s ON s.number = c.source "
      "WHERE c.number = ?",
      {number}, [&](const Row& row) { origin = row.text(0); });
  return origin;
}

void Ledger::for_each_by_priority(const std::function<void(const ClassRecord&)>& visit) {
  // No query stays open during a visit: the write-ahead log could not be reused, and would grow with every drop.
  std::vector<int64_t> numbers;
  database_->run(
      "SELECT c.number FROM classes c JOIN sources s ON s.number = c.source WHERE reason IS NULL "
      "ORDER BY synthetic, stars DESC, licenses = '[]', c.number NOT IN preferred, c.number",
      {}, [&](const Row& row) { numbers.push_back(row.integer(0)); });
  for (const int64_t number : numbers) {
    ClassRecord record;
    database_->run("SELECT name, id, task_key, pair_key FROM classes WHERE number = ?", {number}, [&](const Row& row) {
      record = {
          .number = number, .name = row.text(0), .id = row.text(1), .task_key = row.text(2), .pair_key = row.text(3)};
    });
    visit(record);
  }
}

Counts Ledger::count(std::optional<int64_t> source, Counted counted) {
  Counts counts;
  const auto add_group = [&](const Row& row) {
    counts.classes += row.integer(1);
    counts.runnable += row.integer(2);
    counts.verified += row.integer(3);
    counts.pure += row.integer(4);
    counts.dynamic += row.integer(5);
    (row.text(0).empty() ? counts.rows : counts.dropped[row.text(0)]) = row.integer(1);
  };
  database_->run(fmt::format("SELECT reason, count(*), count(id), count(verified_on), sum(pure), sum(dynamic) "
                             "FROM classes WHERE source {} ? AND (name LIKE '%()') IN (?, ?) GROUP BY reason",
                             source ? "=" : ">="),
                 {source.value_or(0), int64_t{counted == Counted::Functions}, int64_t{counted != Counted::Classes}},
                 add_group);
  return counts;
}

int64_t Ledger::count_skipped_files(int64_t source) {
  return database_->integer("SELECT count(*) FROM skipped_files WHERE source = ?", {source});
}

std::map<std::string, int64_t> Ledger::count_messages(DropReason reason) {
  std::map<std::string, int64_t> counts;
  database_->run("SELECT message, count(*) FROM classes WHERE reason = ? GROUP BY message ORDER BY 2 DESC LIMIT 10000",
                 {kDropReasons.of(reason)}, [&](const Row& row) { counts[row.text(0)] = row.integer(1); });
  return counts;
}

std::map<std::string, int64_t> Ledger::count_generators(bool only_rows) {
  std::map<std::string, int64_t> counts;
  database_->run(
      "SELECT coalesce(json_extract(value, '$.generator'), 'inductor'), count(*) FROM classes "
      "JOIN results ON key = pair_key WHERE verified_on IS NOT NULL AND (reason IS NULL OR NOT ?) GROUP BY 1",
      {int64_t{only_rows}}, [&](const Row& row) { counts[row.text(0)] = row.integer(1); });
  return counts;
}

void Ledger::for_each_source(const std::function<void(const SourceRecord&)>& visit) { read_sources(*database_, visit); }

void Ledger::for_each_row(const std::function<void(const ClassRecord&, const SourceRecord&)>& visit) {
  database_->run(
      "SELECT c.*, s.* FROM classes c JOIN sources s ON s.number = c.source WHERE reason IS NULL ORDER BY id, c.number",
      {}, [&](const Row& row) { visit(read_class(row), read_source(row, kClassColumns)); });
}

void read_sources(Database& database, const std::function<void(const SourceRecord&)>& visit) {
  database.run("SELECT * FROM sources ORDER BY number", {}, [&](const Row& row) { visit(read_source(row, 0)); });
}

void read_classes(Database& database, const std::function<void(const ClassRecord&)>& visit) {
  database.run("SELECT * FROM classes ORDER BY number", {}, [&](const Row& row) { visit(read_class(row)); });
}

std::map<int64_t, int64_t> read_duplicates(Database& database) {
  // The first release wrote no such table. Its message for a duplicate ends in " as " and the origin of the kept class.
  constexpr const char* kFromMessages = R"(
    WITH kept AS MATERIALIZED (
      SELECT c.number, id, name || ' in ' || path || ' of ' || repo_name AS origin,
             count(*) OVER (PARTITION BY name, path, repo_name) AS namesakes
      FROM classes c JOIN sources s ON s.number = c.source WHERE reason IS NULL)
    SELECT d.number, kept.number FROM classes d CROSS JOIN kept ON origin = substr(message, instr(message, ' as ') + 4)
    WHERE reason = 'duplicate' AND (namesakes = 1 OR kept.id = d.id))";
  std::map<int64_t, int64_t> kept;
  database.run(database.has_table("duplicates") ? "SELECT number, kept FROM duplicates" : kFromMessages, {},
               [&](const Row& row) { kept[row.integer(0)] = row.integer(1); });
  return kept;
}

}  // namespace kettlecorn
