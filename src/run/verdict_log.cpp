#include "run/verdict_log.hpp"

#include <fmt/core.h>

#include "util/error.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

using Row = Database::Row;

constexpr int64_t kLogFormat = 1;

// Code comes last in a row, so that reading the rest does not page through it.
constexpr const char* kTables = R"(
  CREATE TABLE IF NOT EXISTS judged_runs (kind TEXT PRIMARY KEY, format INTEGER, finished INTEGER, timing INTEGER,
                                          settings TEXT, ks TEXT);
  DELETE FROM judged_runs WHERE kind = '{0}';
  DROP TABLE IF EXISTS {0}_tasks; DROP TABLE IF EXISTS {0}_answers;
  CREATE TABLE {0}_tasks (number INTEGER PRIMARY KEY, id TEXT, level INTEGER, problem INTEGER, answers INTEGER,
                          code TEXT);
  CREATE TABLE {0}_answers (number INTEGER PRIMARY KEY, task INTEGER, sample INTEGER, verdict TEXT, harness TEXT,
                            code TEXT))";

constexpr const char* kDropEarlier = R"(
  DELETE FROM judged_runs WHERE kind = 'earlier_{0}';
  DROP TABLE IF EXISTS earlier_{0}_tasks; DROP TABLE IF EXISTS earlier_{0}_answers;)";

constexpr const char* kSetAside = R"(
  UPDATE judged_runs SET kind = 'earlier_{0}' WHERE kind = '{0}';
  ALTER TABLE {0}_tasks RENAME TO earlier_{0}_tasks; ALTER TABLE {0}_answers RENAME TO earlier_{0}_answers;)";

// {1} lists the tasks. Theirs and their answers' numbers are raised by {2} and {3}.
constexpr const char* kKeep = R"(
  INSERT INTO {0}_tasks SELECT number + {2}, id, level, problem, answers, code FROM earlier_{0}_tasks WHERE number IN ({1});
  INSERT INTO {0}_answers SELECT number + {3}, task + {2}, sample, verdict, harness, code FROM earlier_{0}_answers
    WHERE task IN ({1});)";

bool is_finished(Database& database, std::string_view name) {
  return database.has_table("judged_runs") &&
         database.integer("SELECT finished FROM judged_runs WHERE kind = ?", {name}) != 0;
}

LoggedRun read_log(Database& database, const fs::path& folder, RunKind kind, std::string_view name) {
  LoggedRun run;
  database.run("SELECT format, finished, timing, settings, ks FROM judged_runs WHERE kind = ?", {name},
               [&](const Row& row) {
                 if (row.integer(0) > kLogFormat) {
                   throw UserError(folder.string() + " is from a later release: upgrade Kettlecorn");
                 }
                 run = {kind, row.integer(1) != 0, row.integer(2) != 0, row.text(3), Json::parse(row.text(4))};
               });

  std::map<int64_t, size_t> indices;
  database.run(fmt::format("SELECT number, id, level, problem, answers FROM {}_tasks ORDER BY number", name), {},
               [&](const Row& row) {
                 indices[row.integer(0)] = run.tasks.size();
                 run.tasks.push_back({row.integer(0), row.text(1), row.integer(2), row.integer(3), row.integer(4)});
               });
  database.run(fmt::format("SELECT number, task, sample, verdict, harness FROM {}_answers ORDER BY number", name), {},
               [&](const Row& row) {
                 LoggedAnswer answer = {row.integer(0), row.integer(2), verdict_from_json(Json::parse(row.text(3)))};
                 if (!row.text(4).empty()) answer.harness = verdict_from_json(Json::parse(row.text(4)));
                 run.tasks[indices.at(row.integer(1))].answers.push_back(std::move(answer));
               });
  return run;
}

std::string code_in(auto& store, RunKind kind, const char* table, int64_t number) {
  std::string code;
  store.database().run(fmt::format("SELECT code FROM {}_{} WHERE number = ?", kRunKinds.of(kind), table), {number},
                       [&](const Row& row) { code = row.text(0); });
  return code;
}

}  // namespace

VerdictLog::VerdictLog(Store& store, RunKind kind, const Json& settings, bool timing, const std::vector<int>& ks)
    : database_(&store.database()), folder_(store.folder()), kind_(kind), name_(kRunKinds.of(kind)) {
  const std::string set_aside = is_finished(*database_, name_) ? std::string(kDropEarlier) + kSetAside : "";
  database_->run_together(fmt::format(fmt::runtime(set_aside + kTables), name_));
  database_->run("INSERT INTO judged_runs VALUES (?, ?, 0, ?, ?, ?)",
                 {name_, kLogFormat, int64_t{timing}, dump_json(settings), dump_json(ks)});
}

void VerdictLog::add_task(int64_t number, const Task& task, int64_t answers) {
  database_->run(fmt::format("INSERT INTO {}_tasks VALUES (?, ?, ?, ?, ?, ?)", name_),
                 {number, task.name, task.level, task.problem, answers, task.source()});
}

void VerdictLog::add_verdict(int64_t number, int64_t task, int64_t sample, std::string_view code,
                             const Verdict& verdict) {
  database_->run(fmt::format("INSERT INTO {}_answers VALUES (?, ?, ?, ?, NULL, ?)", name_),
                 {number, task, sample, dump_json(verdict_to_json(verdict)), code});
}

void VerdictLog::add_harness_verdict(int64_t number, const Verdict& verdict) {
  database_->run(fmt::format("UPDATE {}_answers SET harness = ? WHERE number = ?", name_),
                 {dump_json(verdict_to_json(verdict)), number});
}

LoggedRun VerdictLog::read() const { return read_log(*database_, folder_, kind_, name_); }

void VerdictLog::finish(const std::vector<LoggedTask>& kept) {
  std::string numbers;
  for (const LoggedTask& task : kept) numbers += fmt::format("{}{}", numbers.empty() ? "" : ",", task.number);
  const auto next = [&](const char* table) {
    return database_->integer(fmt::format("SELECT max(number) + 1 FROM {}_{}", name_, table));
  };
  const std::string script =
      std::string(kept.empty() ? "" : kKeep) + kDropEarlier + "UPDATE judged_runs SET finished = 1 WHERE kind = '{0}'";
  database_->run_together(fmt::format(fmt::runtime(script), name_, numbers, next("tasks"), next("answers")));
}

bool has_verdict_log(StoreSnapshot& store, RunKind kind) {
  return store.has_table("judged_runs") &&
         store.database().integer("SELECT count(*) FROM judged_runs WHERE kind = ?", {kRunKinds.of(kind)}) > 0;
}

LoggedRun read_verdict_log(StoreSnapshot& store, RunKind kind) {
  return read_log(store.database(), store.folder(), kind, kRunKinds.of(kind));
}

std::optional<LoggedRun> read_last_finished(Store& store, RunKind kind) {
  for (const char* prefix : {"", "earlier_"}) {
    const std::string name = fmt::format("{}{}", prefix, kRunKinds.of(kind));
    if (is_finished(store.database(), name)) return read_log(store.database(), store.folder(), kind, name);
  }
  return std::nullopt;
}

std::string logged_code(StoreSnapshot& store, RunKind kind, const LoggedTask& task) {
  return code_in(store, kind, "tasks", task.number);
}

std::string logged_code(StoreSnapshot& store, RunKind kind, const LoggedAnswer& answer) {
  return code_in(store, kind, "answers", answer.number);
}

std::string logged_code(Store& store, RunKind kind, const LoggedTask& task) {
  return code_in(store, kind, "tasks", task.number);
}

std::string logged_code(Store& store, RunKind kind, const LoggedAnswer& answer) {
  return code_in(store, kind, "answers", answer.number);
}

}  // namespace kettlecorn
