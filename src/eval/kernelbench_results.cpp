#include "eval/kernelbench_results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "llm/trajectory.hpp"
#include "store/receipts.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

using Tasks = std::vector<const LoggedTask*>;

Json runtime_stats(const Timing& timing) {
  const std::vector<double>& times = timing.candidate_samples_ms;
  if (times.empty()) return Json::object();
  const auto count = static_cast<double>(times.size());
  const double mean = std::accumulate(times.begin(), times.end(), 0.0) / count;
  double squares = 0;
  for (const double time : times) squares += (time - mean) * (time - mean);
  return {{"mean", mean},
          {"std", std::sqrt(squares / count)},
          {"min", std::ranges::min(times)},
          {"max", std::ranges::max(times)},
          {"num_trials", times.size()},
          {"hardware", timing.gpu}};
}

Json kernelbench_entry(const LoggedAnswer& answer) {
  const Verdict& verdict = answer.verdict;
  return {{"sample_id", answer.sample},
          {"compiled", verdict.status != Status::CompileError},
          {"correctness", verdict.status == Status::Correct},
          {"metadata",
           {{"judge", "kettlecorn"},
            {"status", kStatuses.of(verdict.status)},
            {"reason", verdict.reason},
            {"message", verdict.message},
            {"device", verdict.device},
            {"shrunk", verdict.shrunk},
            {"speedup", json_of(verdict.speedup)}}},
          {"runtime", verdict.timing ? verdict.timing->candidate_ms : -1.0},
          {"runtime_stats", verdict.timing ? runtime_stats(*verdict.timing) : Json::object()}};
}

// The format cannot tell a fault of the task's or of ours from the candidate's, so those are left out.
std::string results_text(const Tasks& tasks) {
  Json results = Json::object();
  for (const LoggedTask* task : tasks) {
    for (const LoggedAnswer& answer : task->answers) {
      if (is_about_candidate(answer.verdict.status))
        results[std::to_string(task->problem)].push_back(kernelbench_entry(answer));
    }
  }
  return dump_json(results, 4) + '\n';
}

bool is_correct(const LoggedAnswer& answer) { return answer.verdict.status == Status::Correct; }

bool lacks_time(const LoggedAnswer& answer) {
  return is_correct(answer) && (!answer.verdict.timing || answer.verdict.shrunk);
}

// Whether the answer was run as KernelBench's evaluator would run it: on a GPU, at the task's own size.
bool is_settled(const LoggedAnswer& answer) {
  const Verdict& verdict = answer.verdict;
  return is_about_candidate(verdict.status) && verdict.status != Status::Unsupported && verdict.device == "cuda" &&
         !verdict.shrunk;
}

// What of one level KernelBench's tools may read.
struct Readable {
  Tasks tasks;
  std::vector<std::string> left_out;  // problems that nobody solved here, and that its evaluator should judge
  std::string obstacle;               // why no such file could be true; empty if one can
};

Readable choose_readable(const Tasks& tasks, bool backward) {
  Readable readable;
  int64_t untimed = 0;
  for (const LoggedTask* task : tasks) {
    untimed += std::ranges::count_if(task->answers, lacks_time);
    if (std::ranges::any_of(task->answers, is_correct) || std::ranges::all_of(task->answers, is_settled)) {
      readable.tasks.push_back(task);
    } else {
      readable.left_out.push_back(std::to_string(task->problem));
    }
  }
  if (untimed > 0) {
    readable.obstacle = format_count(untimed, "correct answer was", "correct answers were") + " not timed at full size";
  } else if (backward) {
    readable.obstacle = "its baselines have no backward pass";
  } else if (readable.tasks.empty()) {
    readable.obstacle = "no problem was judged on a GPU at full size";
  }
  return readable;
}

void write_readable(Store& store, const fs::path& name, const Readable& readable, WrittenResults& written) {
  if (is_anothers(store, name)) {
    written.notes += fmt::format("{} was written or changed by another tool, and stays as it is\n", name.string());
  } else if (!readable.obstacle.empty()) {
    remove_if_ours(store, name);
    written.notes += fmt::format("no {} for KernelBench's scripts: {}\n", name.string(), readable.obstacle);
  } else {
    written.files.push_back(store.write_beside_others(name, results_text(readable.tasks)));
    if (readable.left_out.empty()) return;
    written.notes += fmt::format("{} leaves these problems to KernelBench's evaluator: {}\n", name.string(),
                                 shorten(join(readable.left_out, ", "), 500));
  }
}

fs::path results_of_level(int64_t level) { return fs::path(fmt::format("level{}", level)) / kKernelBenchResults; }

}  // namespace

WrittenResults write_kernelbench_results(Store& store, const LoggedRun& run, const std::map<int64_t, Tasks>& levels) {
  const bool backward = Json::parse(run.settings).value("backward", false);
  std::set<int64_t> answered;
  for (const LoggedTask& task : run.tasks) {
    if (!task.answers.empty()) answered.insert(task.level);
  }
  const bool has_several = levels.size() > 1 || levels_of_answers(store.folder()).size() > 1;
  if (has_several) remove_if_ours(store, kKernelBenchResults);
  for (const fs::directory_entry& entry : fs::directory_iterator(store.folder())) {
    const std::string name = entry.path().filename();
    const auto level = name.starts_with("level") ? parse_integer(name.substr(5)) : std::nullopt;
    if (level && (!has_several || !levels.contains(*level))) remove_if_ours(store, results_of_level(*level));
  }

  WrittenResults written;
  for (const auto& [level, tasks] : levels) {
    const std::string whole = results_text(tasks);
    if (answered == std::set{level})
      write_file(written.files.emplace_back(store.folder() / "eval_results.kettlecorn.json"), whole);
    if (levels.size() > 1)
      written.files.push_back(store.write_beside_others(fmt::format("eval_results_level{}.json", level), whole));
    write_readable(store, has_several ? results_of_level(level) : kKernelBenchResults, choose_readable(tasks, backward),
                   written);
  }
  return written;
}

std::set<int64_t> levels_of_answers(const fs::path& folder) {
  std::set<int64_t> levels;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (const auto name = llm::parse_kernel_file(entry.path().filename())) levels.insert(name->level);
  }
  return levels;
}

}  // namespace kettlecorn
