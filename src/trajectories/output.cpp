#include "trajectories/output.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "util/table.hpp"
#include "util/text.hpp"

namespace kettlecorn::trajectories {
namespace {

constexpr const char* kLog = R"(
  DROP TABLE IF EXISTS trajectory_rows;
  CREATE TABLE trajectory_rows (job INTEGER PRIMARY KEY, key TEXT, unkept TEXT))";

// What all of a folder's samples must share.
Json shared_settings(const Json& settings) {
  Json shared = {{"model", kAuthor}};
  for (const char* name :
       {"kind", "rules", "precision", "mode", "backward", "seed", "device", "no_timing", "tolerance"})
    shared[name] = settings.at(name);
  return shared;
}

// For a look at why the judge said what it did.
void write_attempt(const fs::path& folder, const RowResult& result, const Attempt& attempt) {
  const fs::path file =
      folder / "dropped" / attempt.result / fmt::format("problem_{}_{}.py", result.problem, attempt.name);
  write_file(file, fmt::format("{}\n# {}\n", attempt.code, one_line(attempt.message)));
}

Table attempts_table(const std::map<std::string, std::map<std::string, int64_t>>& attempts, const char* noun) {
  std::vector<std::string> results = {noun, kTaught};
  for (const auto& [name, counts] : attempts) {
    for (const auto& [result, count] : counts) {
      if (std::ranges::count(results, result) == 0) results.push_back(result);
    }
  }
  std::sort(results.begin() + 2, results.end());
  Table table = {results};
  for (const auto& [name, counts] : attempts) {
    table.push_back({name});
    for (size_t i = 1; i < results.size(); ++i)
      table.back().push_back(std::to_string(counts.contains(results[i]) ? counts.at(results[i]) : 0));
  }
  return table;
}

}  // namespace

Output::Output(Store& store, const Json& settings)
    : store_(store), settings_(shared_settings(settings)), folder_(store, settings_) {
  store.database().run_together(kLog);
}

void Output::add(int64_t job, const std::string& key, const RowResult& result) {
  for (const Json& json : result.trajectories) {
    const llm::Trajectory trajectory = llm::trajectory_from_json(json);
    folder_.check(trajectory.name, trajectory.task, INT_MAX);
    folder_.write(trajectory);
    const auto speedup = [](const llm::Turn& turn) { return turn.verdict.value().speedup.value_or(0); };
    const std::scoped_lock lock(mutex_);
    ++by_turns_[trajectory.turns.size()];
    if (speedup(trajectory.turns.front()) > 0)
      gains_.push_back(speedup(trajectory.turns.back()) / speedup(trajectory.turns.front()));
  }
  for (const Attempt& attempt : result.attempts) {
    if (!attempt.code.empty()) write_attempt(store_.folder(), result, attempt);
  }
  store_.database().run("INSERT INTO trajectory_rows VALUES (?, ?, ?)",
                        {job, key, key.empty() ? dump_json(json_of(result)) : ""});
  count(result);
}

void Output::count(const RowResult& result) {
  const std::scoped_lock lock(mutex_);
  ++rows_;
  for (const Attempt& attempt : result.attempts) ++attempts_[attempt.name][attempt.result];
  if (result.dropped.empty()) return;
  ++dropped_[result.dropped];
  if (result.message.empty()) return;
  const std::string message = fmt::format("row {}: {}", result.problem, shorten(one_line(result.message), 200));
  std::string& first = first_messages_.try_emplace(result.dropped, message).first->second;
  first = std::min(first, message);
}

void Output::add_all(StoreSnapshot& shard) {
  shard.database().run("SELECT job, key, unkept FROM trajectory_rows ORDER BY job", {}, [&](const Database::Row& row) {
    const std::string key = row.text(1);
    add(row.integer(0), key, json_as<RowResult>(Json::parse(key.empty() ? row.text(2) : shard.get(key).value())));
  });
}

Report Output::finish() {
  Table table = {{"rows", std::to_string(rows_)}};
  for (const auto& [reason, count] : dropped_) table.push_back({"  dropped: " + reason, std::to_string(count)});
  int64_t made = 0;
  Json turns = Json::object();
  for (const auto& [length, count] : by_turns_) made += count;
  table.push_back({"trajectories", std::to_string(made)});
  for (const auto& [length, count] : by_turns_) {
    turns[std::to_string(length)] = count;
    table.push_back({fmt::format("  of {} turns", length), std::to_string(count)});
  }
  std::ranges::sort(gains_);
  const std::optional<double> gain = gains_.empty() ? std::nullopt : std::optional(gains_[(gains_.size() - 1) / 2]);
  if (gain) table.push_back({"median gain", fmt::format("{:.2f}x", *gain)});

  Report report = {.internal_errors = dropped_.contains(kInternalError) ? dropped_.at(kInternalError) : 0,
                   .is_empty = made == 0};
  // A row that a fault of ours left undone counts as a sample that failed, so the run is not taken for finished.
  const Json summary = {{"format", 1},
                        {"settings", settings_},
                        {"tasks", rows_},
                        {"samples", made + report.internal_errors},
                        {"outcomes", {{"answered", made}, {"failed", report.internal_errors}}},
                        {"dropped", dropped_},
                        {"turns", turns},
                        {"median_gain", json_of(gain)},
                        {"attempts", attempts_}};
  report.json = dump_json(summary, 2) + '\n';
  store_.write_beside_others("generate_summary.json", report.json);
  if (!attempts_.empty())
    report.text =
        format_table(attempts_table(attempts_, settings_.at("kind") == "repair" ? "mistake" : "technique")) + '\n';
  report.text += format_table(table);
  for (const auto& [reason, message] : first_messages_) report.text += fmt::format("{}, such as {}\n", reason, message);
  report.text += fmt::format("wrote to {}\n", store_.folder().string());
  return report;
}

}  // namespace kettlecorn::trajectories
