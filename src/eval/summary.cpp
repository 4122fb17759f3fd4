#include "eval/summary.hpp"

#include "eval/traces.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "eval/answers.hpp"
#include "util/json.hpp"
#include "util/table.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

template <class Visit>
void for_each_answer(const LoggedRun& run, const Visit& visit) {
  for (const LoggedTask& task : run.tasks) {
    for (const LoggedAnswer& answer : task.answers) visit(task, answer);
  }
}

void report_unanswered(const LoggedRun& run, std::string& text, Json& json) {
  std::map<std::string, int64_t> counts;
  for_each_answer(run, [&](const LoggedTask&, const LoggedAnswer& answer) {
    if (is_unanswered(answer.verdict)) ++counts[answer.verdict.reason];
  });
  json = counts;
  const auto parts = transformed(counts, [](const auto& one) { return fmt::format("{} {}", one.second, one.first); });
  if (!parts.empty())
    text += fmt::format("\nsamples with no kernel to judge, which count as not compiled: {}\n", join(parts, ", "));
}

// Answers that one of the two passes and the other refuses.
void report_disagreements(const LoggedRun& run, std::string& text, Json& json) {
  Table table = {{"task", "sample", "kettlecorn", "kernelbench", "the refusal"}};
  json = Json::array();
  for_each_answer(run, [&](const LoggedTask& task, const LoggedAnswer& answer) {
    if (!answer.harness) return;
    const Verdict& ours = answer.verdict;
    const Verdict& theirs = *answer.harness;
    if ((ours.status == Status::Correct) == (theirs.status == Status::Correct)) return;
    if (ours.status == Status::InternalError || theirs.status == Status::InternalError) return;
    const std::string& why = (ours.status == Status::Correct ? theirs : ours).message;
    table.push_back({one_line(task.id), std::to_string(answer.sample), std::string(kStatuses.of(ours.status)),
                     std::string(kStatuses.of(theirs.status)), shorten(one_line(why), 120)});
    json.push_back({{"task_id", task.id},
                    {"sample_id", answer.sample},
                    {"kettlecorn", kStatuses.of(ours.status)},
                    {"kernelbench", kStatuses.of(theirs.status)},
                    {"message", why}});
  });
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
  text += "\n" + format_scores({ours, other}, ks);
  json = {{"folder", other.title}, {"this", scores_by_level(ours, ks)}, {"other", scores_by_level(other, ks)}};
  for (const auto& [key, one, two] :
       {std::tuple{"solved_only_here", &ours, &other}, {"solved_only_there", &other, &ours}}) {
    const std::vector<std::string> ids = solved_only_by(*one, *two);
    json[key] = ids;
    text += fmt::format("solved only by {}: {}\n", one->title,
                        ids.empty() ? "none" : shorten(one_line(join(ids, ", ")), 2000));
  }
}

}  // namespace

std::optional<Scoring> read_compared(const fs::path& compare, const fs::path& folder,
                                     const std::vector<TaskOrigin>& tasks) {
  std::error_code ignored;
  if (compare.empty()) return std::nullopt;
  return read_results(compare, tasks, fs::equivalent(compare, folder, ignored));
}

int64_t count_answers(const LoggedRun& run, std::optional<Status> status) {
  int64_t count = 0;
  for_each_answer(run, [&](const LoggedTask&, const LoggedAnswer& answer) {
    if (!status || answer.verdict.status == status) ++count;
  });
  return count;
}

EvalReport summarise_eval(const LoggedRun& run, const std::vector<LoggedTask>& kept,
                          const std::optional<Scoring>& compared, Store& store, const fs::path& folder) {
  const std::vector<int>& ks = run.ks;
  auto [written, notes] = write_results(store, run, kept);
  if (write_traces(store)) written.push_back(store.folder() / kTraceFolder);
  const bool by_harness = std::ranges::any_of(
      run.tasks, [](const LoggedTask& task) { return !task.answers.empty() && task.answers.front().harness; });
  std::vector<Scoring> scorings = {{.title = "kettlecorn", .timing = run.timing}};
  if (by_harness) scorings.push_back({.title = "kernelbench"});
  for (const LoggedTask& task : run.tasks) {
    scorings[0].tasks.push_back(attempts_at(task));
    if (by_harness) scorings[1].tasks.push_back(attempts_at(task, true));
  }

  EvalReport report = {.text = format_scores(scorings, ks)};
  Json summary = {{"format", 1}, {"settings", Json::parse(run.settings)}, {"levels", scores_by_level(scorings[0], ks)}};
  report_unanswered(run, report.text, summary["samples_without_code"]);
  if (by_harness) {
    summary["kernelbench"]["levels"] = scores_by_level(scorings[1], ks);
    report_disagreements(run, report.text, summary["kernelbench"]["disagreements"]);
  }
  if (compared) report_comparison(scorings[0], *compared, ks, report.text, summary["compare"]);
  report.json = dump_json(summary, 2) + '\n';
  written.push_back(store.write_beside_others("eval_summary.json", report.json));

  report.text += fmt::format("\n{}wrote to {}:", notes, folder.string());
  for (const fs::path& file : written) report.text += " " + file.lexically_relative(store.folder()).string();
  report.text += '\n';
  report.internal_errors = count_answers(run, Status::InternalError);
  return report;
}

}  // namespace kettlecorn
