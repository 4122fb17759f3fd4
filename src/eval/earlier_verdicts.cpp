#include "eval/earlier_verdicts.hpp"

#include <fmt/core.h>

#include <map>

#include "util/error.hpp"
#include "util/file_format.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

void require_ours(const fs::path& file) {
  const std::string start = read_start(file, 1 << 20);
  if (start.empty() || contains(start, R"("kernel_share":)")) return;
  throw UserError(file.string() + " was not written by Kettlecorn: move it, or choose another --run-dir");
}

// Empty if the verdicts of both can be scored together.
std::string find_difference(const LoggedRun& earlier, const Json& settings, bool timing) {
  const Json theirs = Json::parse(earlier.settings);
  for (const char* key : {"device", "rules", "precision", "mode", "tolerance"}) {
    if (theirs.value(key, Json()) != settings.value(key, Json())) {
      return fmt::format("were given with --{} {}", key, replace_all(theirs.value(key, Json()).dump(), "\"", ""));
    }
  }
  if (const bool backward = theirs.value("backward", false); backward != settings.value("backward", false)) {
    return backward ? "were given with --backward" : "were given without --backward";
  }
  if (earlier.timing == timing) return "";
  return earlier.timing ? "were timed" : "were not timed";
}

// Of each task of the last finished audit, by its number in the log. An unfinished one has set that log aside.
std::map<int64_t, std::string> digest_audited_code(Database& database) {
  const bool set_aside = database.has_table("earlier_audit_tasks");
  std::map<int64_t, std::string> digests;
  database.run(fmt::format("SELECT number, code FROM {}audit_tasks", set_aside ? "earlier_" : ""), {},
               [&](const Database::Row& row) { digests[row.integer(0)] = hash_hex({row.text(1)}); });
  return digests;
}

}  // namespace

std::vector<LoggedTask> choose_kept_verdicts(Store& store, RunKind kind, const Json& settings, bool timing,
                                             const std::vector<NamedTask>& named, Unnamed unnamed) {
  const fs::path file = store.folder() / (kind == RunKind::Audit ? "audit.jsonl" : "eval_verdicts.jsonl");
  require_ours(file);
  std::optional<LoggedRun> earlier = unnamed == Unnamed::Prune ? std::nullopt : read_last_finished(store, kind);
  if (!earlier) return {};

  std::map<std::string_view, const NamedTask*> by_id;
  std::set<std::pair<int64_t, int64_t>> numbers;
  for (const NamedTask& task : named) {
    by_id[task.id] = &task;
    numbers.emplace(task.level, task.problem);
  }
  const std::string obstacle =
      unnamed == Unnamed::Refuse ? "are not this shard's" : find_difference(*earlier, settings, timing);
  std::vector<LoggedTask> kept;
  int64_t kept_verdicts = 0;
  int64_t lost = 0;
  std::string first_loss;
  const auto lose = [&](const LoggedTask& task, const LoggedAnswer& answer, const std::string& why) {
    if (lost++ == 0) first_loss = fmt::format("Some {}, such as {}, sample {}", why, one_line(task.id), answer.sample);
  };
  const bool is_audit = kind == RunKind::Audit;
  const auto digests = is_audit ? digest_audited_code(store.database()) : std::map<int64_t, std::string>();
  const char* displacement =
      is_audit ? "are on other rows with the same uuids" : "are on other tasks with the same numbers";
  for (LoggedTask& task : earlier->tasks) {
    auto same = by_id.find(task.id);
    bool is_displaced = same == by_id.end() && numbers.contains({task.level, task.problem});
    if (is_audit && same != by_id.end()) {
      is_displaced = same->second->code_digest != digests.at(task.number);
      if (is_displaced || same->second->samples.empty()) same = by_id.end();
    }
    if (same == by_id.end() && !is_displaced && obstacle.empty()) {
      kept_verdicts += std::ssize(task.answers);
      kept.push_back(std::move(task));
      continue;
    }
    for (const LoggedAnswer& answer : task.answers) {
      if (same == by_id.end()) {
        lose(task, answer, is_displaced ? displacement : obstacle);
      } else if (!same->second->samples.contains(answer.sample)) {
        lose(task, answer, "are on answers that are missing");
      }
    }
  }
  if (lost > 0 && is_present(file)) {
    throw UserError(fmt::format("{} would lose {}. {}: choose another --run-dir, or give --prune to remove them",
                                file.string(), format_count(lost, "verdict"), first_loss));
  }
  if (kept_verdicts > 0) {
    fmt::print(stderr, "kettlecorn: the folder keeps {} on other {}, which these totals leave out (see --prune)\n",
               format_count(kept_verdicts, "earlier verdict"), is_audit ? "rows" : "tasks");
  }
  return kept;
}

}  // namespace kettlecorn
