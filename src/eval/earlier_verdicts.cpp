#include "eval/earlier_verdicts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "util/error.hpp"
#include "util/file_format.hpp"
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
  if (earlier.timing == timing) return "";
  return earlier.timing ? "were timed" : "were not timed";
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
  for (LoggedTask& task : earlier->tasks) {
    const bool has_number = numbers.contains({task.level, task.problem});
    if (kind == RunKind::Audit && has_number) continue;  // a row is known by its uuid alone
    const auto same = kind == RunKind::Audit ? by_id.end() : by_id.find(task.id);
    if (same == by_id.end() && !has_number && obstacle.empty()) {
      kept_verdicts += std::ssize(task.answers);
      kept.push_back(std::move(task));
      continue;
    }
    for (const LoggedAnswer& answer : task.answers) {
      if (same == by_id.end()) {
        lose(task, answer, has_number ? "are on other tasks with the same numbers" : obstacle);
      } else if (!same->second->samples.contains(answer.sample)) {
        lose(task, answer, "are on answers that are missing");
      }
    }
  }
  if (std::error_code ignored; lost > 0 && fs::exists(file, ignored)) {
    throw UserError(fmt::format("{} would lose {}. {}: choose another --run-dir, or give --prune to remove them",
                                file.string(), format_count(lost, "verdict"), first_loss));
  }
  if (kept_verdicts > 0) {
    fmt::print(stderr, "kettlecorn: the folder keeps {} on other {}, which these totals leave out (see --prune)\n",
               format_count(kept_verdicts, "earlier verdict"), kind == RunKind::Audit ? "rows" : "tasks");
  }
  return kept;
}

}  // namespace kettlecorn
