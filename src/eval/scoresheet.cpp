#include "eval/scoresheet.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "eval/answers.hpp"
#include "util/json.hpp"
#include "util/table.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

using Tasks = std::vector<const TaskOrigin*>;

// The results point into `set`.
std::vector<Judged> results_of(const std::vector<LoggedTask>& logged_tasks, std::deque<TaskOrigin>& set) {
  std::vector<Judged> results;
  for (const LoggedTask& logged : logged_tasks) {
    const TaskOrigin* task = &set.emplace_back(TaskOrigin{logged.id, logged.level, logged.problem});
    for (const LoggedAnswer& answer : logged.answers)
      results.push_back({task, answer.sample, answer.verdict, answer.harness});
  }
  return results;
}

void report_unanswered(const std::vector<Judged>& results, std::string& text, Json& json) {
  std::map<std::string, int64_t> counts;
  for (const Judged& result : results) {
    if (is_unanswered(result.verdict)) ++counts[result.verdict.reason];
  }
  json = counts;
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [reason, count] : counts) parts.push_back(fmt::format("{} {}", count, reason));
  if (!parts.empty())
    text += fmt::format("\nsamples with no kernel to judge, which count as not compiled: {}\n", join(parts, ", "));
}

Scoring collect(std::string title, const Tasks& tasks, const std::vector<Judged>& results, bool by_harness) {
  Scoring scoring = {.title = std::move(title)};
  auto next = results.begin();
  for (const TaskOrigin* task : tasks) {
    TaskAttempts& entry = scoring.tasks.emplace_back(TaskAttempts{task->name, task->level, task->problem});
    for (; next != results.end() && next->task == task; ++next) {
      const Verdict& verdict = by_harness && next->harness ? *next->harness : next->verdict;
      entry.attempts.push_back(attempt_of(next->sample, verdict));
      entry.shrunk |= verdict.shrunk;
    }
  }
  return scoring;
}

// Answers that one of the two passes and the other refuses.
void report_disagreements(const std::vector<Judged>& results, std::string& text, Json& json) {
  Table table = {{"task", "sample", "kettlecorn", "kernelbench", "the refusal"}};
  json = Json::array();
  for (const Judged& result : results) {
    if (!result.harness) continue;
    const Verdict& ours = result.verdict;
    const Verdict& theirs = *result.harness;
    if ((ours.status == Status::Correct) == (theirs.status == Status::Correct)) continue;
    if (ours.status == Status::InternalError || theirs.status == Status::InternalError) continue;
    const std::string& why = (ours.status == Status::Correct ? theirs : ours).message;
    table.push_back({one_line(result.task->name), std::to_string(result.sample), std::string(kStatuses.of(ours.status)),
                     std::string(kStatuses.of(theirs.status)), shorten(one_line(why), 120)});
    json.push_back({{"task_id", result.task->name},
                    {"sample_id", result.sample},
                    {"kettlecorn", kStatuses.of(ours.status)},
                    {"kernelbench", kStatuses.of(theirs.status)},
                    {"message", why}});
  }
  text += fmt::format("\n{} with KernelBench's checks\n", format_count(std::ssize(json), "disagreement"));
  if (!json.empty()) text += format_table(table, table[0].size());
}

// A task that either run had to exclude is left out of the other too, so that both have one denominator.
void share_exclusions(Scoring& ours, Scoring& other) {
  for (size_t i = 0; i < ours.tasks.size(); ++i) {
    const auto why = ours.tasks[i].exclusion() ? ours.tasks[i].exclusion() : other.tasks[i].exclusion();
    for (TaskAttempts* task : {&ours.tasks[i], &other.tasks[i]}) {
      if (why && !task->exclusion()) task->attempts = {{0, *why}};
    }
  }
}

std::vector<std::string> solved_only_by(const Scoring& one, const Scoring& other) {
  std::vector<std::string> ids;
  for (size_t i = 0; i < one.tasks.size(); ++i) {
    if (!one.tasks[i].exclusion() && one.tasks[i].solved() && !other.tasks[i].solved()) ids.push_back(one.tasks[i].id);
  }
  return ids;
}

void report_comparison(Scoring ours, Scoring other, const std::vector<int>& ks, std::string& text, Json& json) {
  share_exclusions(ours, other);
  ours.title = "this run";
  text += "\n" + format_scorecard({ours, other}, ks);
  json = {{"folder", other.title}, {"this", scorecard_to_json(ours, ks)}, {"other", scorecard_to_json(other, ks)}};
  for (const auto& [key, one, two] :
       {std::tuple{"solved_only_here", &ours, &other}, {"solved_only_there", &other, &ours}}) {
    const std::vector<std::string> ids = solved_only_by(*one, *two);
    json[key] = ids;
    text += fmt::format("solved only by {}: {}\n", one->title,
                        ids.empty() ? "none" : shorten(one_line(join(ids, ", ")), 2000));
  }
}

}  // namespace

std::optional<Scoring> read_other(const fs::path& compare, const fs::path& folder, const Tasks& tasks) {
  std::error_code ignored;
  if (compare.empty()) return std::nullopt;
  return read_results(compare, tasks, fs::equivalent(compare, folder, ignored));
}

int64_t count_status(const std::vector<Judged>& results, Status status) {
  return std::ranges::count(results, status, [](const Judged& result) { return result.verdict.status; });
}

EvalReport score(const Scoresheet& sheet, Store& store, const fs::path& folder) {
  const auto& [tasks, results, settings, timing, ks, other, kept] = sheet;
  const bool by_harness = results.front().harness.has_value();
  std::deque<TaskOrigin> kept_tasks;
  std::vector<fs::path> written = write_results(store, results, results_of(kept, kept_tasks));

  std::vector<Scoring> scorings = {collect("kettlecorn", tasks, results, false)};
  scorings[0].timing = timing;
  if (by_harness) scorings.push_back(collect("kernelbench", tasks, results, true));

  EvalReport report = {.text = format_scorecard(scorings, ks)};
  Json summary = {{"format", 1}, {"settings", Json::parse(settings)}, {"levels", scorecard_to_json(scorings[0], ks)}};
  report_unanswered(results, report.text, summary["samples_without_code"]);
  if (by_harness) {
    summary["kernelbench"]["levels"] = scorecard_to_json(scorings[1], ks);
    report_disagreements(results, report.text, summary["kernelbench"]["disagreements"]);
  }
  if (other) report_comparison(scorings[0], *other, ks, report.text, summary["compare"]);
  report.json = dump_json(summary, 2) + '\n';
  written.push_back(store.write_beside_others("eval_summary.json", report.json));

  report.text += fmt::format("\nwrote to {}:", folder.string());
  for (const fs::path& file : written) report.text += " " + file.filename().string();
  report.text += '\n';
  report.internal_errors = count_status(results, Status::InternalError);
  return report;
}

EvalReport score_logged_run(const LoggedRun& run, std::vector<LoggedTask> kept, Store& store, const fs::path& folder,
                            std::optional<Scoring> other) {
  std::deque<TaskOrigin> set;
  Scoresheet sheet = {{},     results_of(run.tasks, set), run.settings,   run.timing,
                      run.ks, std::move(other),           std::move(kept)};
  for (const TaskOrigin& task : set) sheet.tasks.push_back(&task);
  return score(sheet, store, folder);
}

}  // namespace kettlecorn
