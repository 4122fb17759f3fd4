// What the page says of an eval or an audit.
#include <algorithm>
#include <map>

#include "report/page.hpp"
#include "report/report.hpp"
#include "run/scores.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

using Tasks = std::vector<TaskAttempts>;

constexpr int kCurveSteps = 200;

// Of a run that has not finished, only the tasks whose answers have all been judged.
std::map<int64_t, Tasks> tasks_by_level(const LoggedRun& run) {
  std::map<int64_t, Tasks> levels;
  for (const LoggedTask& task : run.tasks) {
    if (!run.finished && (task.answers.empty() || std::ssize(task.answers) < task.expected)) continue;
    levels[task.level].push_back(attempts_at(task));
  }
  return levels;
}

// Up to 2, 4 or 10: the first that takes in nine speedups of ten.
std::vector<double> curve_points(const Tasks& tasks) {
  std::vector<double> speedups;
  for (const TaskAttempts& task : tasks) {
    for (const Attempt& attempt : task.attempts) {
      if (attempt.speedup) speedups.push_back(*attempt.speedup);
    }
  }
  std::ranges::sort(speedups);
  const double high = speedups.empty() ? 0 : speedups[speedups.size() * 9 / 10];
  const double top = high < 2 ? 2 : high < 4 ? 4 : 10;
  std::vector<double> points;
  for (int step = 0; step <= kCurveSteps; ++step) points.push_back(top * step / kCurveSteps);
  return points;
}

template <class Key>
Json shares_to_json(const std::map<Key, Share>& shares) {
  Json points = Json::array();
  for (const auto& [at, share] : shares) points.push_back({{"at", at}, {"value", share.value}, {"tasks", share.tasks}});
  return points;
}

Json describe_scores(const Tasks& tasks, const LoggedRun& run) {
  Scores scores = score(tasks, {}, run.timing, curve_points(tasks));
  std::vector<int> ks = {2, 3, 4, 8, 16, 32, 64};
  ks.insert(ks.end(), run.ks.begin(), run.ks.end());
  scores.pass_at.merge(score(tasks, ks, false).pass_at);

  Json statuses = Json::array();
  for (const auto& [status, count] : scores.statuses) {
    statuses.push_back({{"name", kStatuses.of(status)}, {"count", count}, {"scored", is_about_candidate(status)}});
  }
  Json excluded = Json::array();
  for (const auto& [status, ids] : scores.excluded) excluded.push_back({{"name", kStatuses.of(status)}, {"ids", ids}});
  std::vector<std::string> unanswered;
  for (const TaskAttempts& task : tasks) {
    if (task.attempts.empty()) unanswered.push_back(task.id);
  }
  return {{"tasks", scores.tasks},
          {"unanswered", unanswered},
          {"excluded", excluded},
          {"shrunk", std::ranges::count(tasks, true, &TaskAttempts::shrunk)},
          {"answers", scores.answers},
          {"compiled", scores.compiled},
          {"correct", scores.correct},
          {"pure", json_of(scores.pure)},
          {"statuses", statuses},
          {"pass_at", shares_to_json(scores.pass_at)},
          {"fast", shares_to_json(scores.fast)},
          {"fast_best", shares_to_json(scores.fast_best)},
          {"timed", scores.timed},
          {"geomean_speedup", json_of(scores.geomean_speedup)}};
}

// All tasks together, then each level if there are several.
Json describe_levels(const LoggedRun& run) {
  const std::map<int64_t, Tasks> levels = tasks_by_level(run);
  Tasks all;
  for (const auto& [level, tasks] : levels) all.insert(all.end(), tasks.begin(), tasks.end());
  Json described = Json::array({describe_scores(all, run)});
  for (const auto& [level, tasks] : levels) {
    if (levels.size() > 1) described.emplace_back(describe_scores(tasks, run))["level"] = level;
  }
  return described;
}

}  // namespace

Report report_verdicts(StoreSnapshot& store, RunKind kind) {
  const LoggedRun run = read_verdict_log(store, kind);
  std::vector<std::pair<const LoggedTask*, const LoggedAnswer*>> answers;
  for (const LoggedTask& task : run.tasks) {
    for (const LoggedAnswer& answer : task.answers) answers.emplace_back(&task, &answer);
  }
  const Page page(answers.size(), [&](size_t index, Json& record, Json& text) {
    const auto [task, answer] = answers[index];
    const Verdict& verdict = answer->verdict;
    record = {{"name", task->id},         {"level", task->level},
              {"sample", answer->sample}, {"status", kStatuses.of(verdict.status)},
              {"reason", verdict.reason}, {"message", shorten(verdict.message, kMessageInIndex)}};
    if (verdict.speedup) record["speedup"] = *verdict.speedup;
    if (verdict.pure) record["pure"] = *verdict.pure;
    text = {{"message", verdict.message},
            {"verdict", verdict_to_json(verdict)},
            {"task", logged_code(store, kind, *task)},
            {"candidate", logged_code(store, kind, *answer)}};
    text["verdict"].erase("message");
    if (verdict.timing) text["verdict"]["timing"].erase("candidate_samples_ms");
    if (const auto& harness = answer->harness) {
      record["harness"] = kStatuses.of(harness->status);
      text["harness"] = harness->message;
    }
  });
  const Json overview = {{"kind", kRunKinds.of(kind)},
                         {"title", title_of(store)},
                         {"finished", run.finished},
                         {"timing", run.timing},
                         {"settings", Json::parse(run.settings)},
                         {"levels", describe_levels(run)}};
  return {page.html(overview), format_count(std::ssize(answers), "verdict"), run.finished};
}

}  // namespace kettlecorn
