#include "eval/results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "util/error.hpp"
#include "util/loose_json.hpp"
#include "util/records.hpp"
#include "util/text_file.hpp"
#include "util/typed_json.hpp"

namespace kettlecorn {
namespace {

constexpr const char* kVerdicts = "eval_verdicts.jsonl";

Json verdict_line(const LoggedTask& task, const LoggedAnswer& answer) {
  Json line = {{"task_id", task.id}, {"level", task.level}, {"problem_id", task.problem}, {"sample_id", answer.sample}};
  line.update(verdict_to_json(answer.verdict));
  if (const auto& harness = answer.harness)
    line["kernelbench"] = {{"status", kStatuses.of(harness->status)}, {"message", harness->message}};
  return line;
}

void read_our_verdicts(const fs::path& file, Scoring& scoring) {
  std::map<std::string, TaskAttempts*> by_id;
  for (TaskAttempts& task : scoring.tasks) by_id[task.id] = &task;
  for_each_record(file, [&](const Json& record, size_t) {
    const auto found = by_id.find(record.at("task_id"));
    if (found == by_id.end()) return;
    const Verdict verdict = verdict_from_json(record);
    found->second->attempts.push_back(attempt_of(record.at("sample_id"), verdict));
    found->second->shrunk |= verdict.shrunk;
    scoring.timing |= verdict.speedup.has_value();
  });
}

// KernelBench's file does not say which level it is about, but the answers beside it do.
std::optional<int64_t> only_level(const fs::path& folder, const std::vector<TaskAttempts>& tasks) {
  std::set<int64_t> levels;
  for (const TaskAttempts& task : tasks) levels.insert(task.level);
  if (levels == std::set<int64_t>{0}) return 0;
  if (const auto answered = levels_of_answers(folder); !answered.empty()) levels = answered;
  return levels.size() == 1 ? std::optional(*levels.begin()) : std::nullopt;
}

void read_kernelbench_results(const fs::path& file, int64_t level, Scoring& scoring) {
  std::string why = "it is not shaped as KernelBench's results are";
  const auto results = parse_json(to_standard_json(text_of_file(file, read_file(file))), &why);
  if (!results || !results->is_object()) throw UserError(fmt::format("cannot read {}: {}", file.string(), why));
  for (TaskAttempts& task : scoring.tasks) {
    const auto found = results->find(std::to_string(task.problem));
    if (task.level != level || found == results->end()) continue;
    try {
      // Older files have one object for a problem.
      for (const Json& entry : found->is_array() ? *found : Json::array({*found})) {
        const Status failure = entry.at("compiled") == true ? Status::Wrong : Status::CompileError;
        task.attempts.push_back(
            {entry.value("sample_id", 0), entry.at("correctness") == true ? Status::Correct : failure});
      }
    } catch (const Json::exception&) {
      throw UserError(fmt::format("cannot read {}: at problem {}, {}", file.string(), task.problem, why));
    }
  }
}

}  // namespace

WrittenResults write_results(Store& store, const LoggedRun& run, const std::vector<LoggedTask>& kept) {
  std::multimap<std::pair<int64_t, int64_t>, const LoggedTask*> in_order;
  for (const auto* tasks : {&kept, &run.tasks}) {
    for (const LoggedTask& task : *tasks) in_order.emplace(std::pair(task.level, task.problem), &task);
  }
  std::string lines;
  std::map<int64_t, std::vector<const LoggedTask*>> levels;
  for (const auto& [number, task] : in_order) {
    for (const LoggedAnswer& answer : task->answers) lines += dump_json(verdict_line(*task, answer)) + '\n';
    if (!task->answers.empty()) levels[task->level].push_back(task);
  }
  write_file(store.folder() / kVerdicts, lines);
  WrittenResults written = write_kernelbench_results(store, run, levels);
  written.files.insert(written.files.begin(), store.folder() / kVerdicts);
  return written;
}

Scoring read_results(const fs::path& folder, const std::vector<TaskOrigin>& tasks, bool ignore_our_verdicts) {
  Scoring scoring = {.title = folder.string()};
  for (const TaskOrigin& task : tasks) scoring.tasks.push_back({task.name, task.level, task.problem});
  if (!ignore_our_verdicts && is_present(folder / kVerdicts)) {
    read_our_verdicts(folder / kVerdicts, scoring);
  } else if (!is_present(folder / kKernelBenchResults) && ignore_our_verdicts) {
    throw UserError(
        fmt::format("{} has no {}: run KernelBench's evaluator on it first", folder.string(), kKernelBenchResults));
  } else if (!is_present(folder / kKernelBenchResults)) {
    throw UserError(
        fmt::format("{} has no {} or {}: run eval on it first", folder.string(), kVerdicts, kKernelBenchResults));
  } else if (const auto level = only_level(folder, scoring.tasks)) {
    read_kernelbench_results(folder / kKernelBenchResults, *level, scoring);
  } else {
    throw UserError(fmt::format("cannot tell which level {} is about", (folder / kKernelBenchResults).string()));
  }
  if (std::ranges::all_of(scoring.tasks, [](const TaskAttempts& task) { return task.attempts.empty(); })) {
    throw UserError(folder.string() + " has no result for any of these tasks");
  }
  return scoring;
}

}  // namespace kettlecorn
