#include "eval/list_tasks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>

#include "spec/split.hpp"
#include "util/error.hpp"
#include "util/json.hpp"
#include "util/ordered_output.hpp"
#include "util/parallel.hpp"
#include "util/status_line.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

std::string as_json(const Task& task, Split split, const std::optional<TaskReport>& report) {
  Json line = {
      {"task_id", task.name}, {"level", task.level}, {"problem_id", task.problem}, {"split", kSplits.of(split)}};
  if (report) {
    const bool scorable = report->status == Status::Correct;
    line.update({{"scorable", scorable},
                 {"status", scorable ? "scorable" : kStatuses.of(report->status)},
                 {"reason", report->reason},
                 {"message", report->message},
                 {"shrunk", report->shrunk},
                 {"notes", report->notes}});
  }
  return dump_json(line) + '\n';
}

std::string as_text(const Task& task, Split split, const std::optional<TaskReport>& report, size_t width) {
  std::string finding;
  if (report && report->status == Status::Correct) {
    finding = report->shrunk ? "scorable, shrunk" : "scorable";
  } else if (report) {
    finding = fmt::format("{} ({}): {}", kStatuses.of(report->status), report->reason,
                          shorten(one_line(report->message), 300));
  }
  const std::string line =
      fmt::format("{:<{}}  {:>5}  {:<5}  {}", one_line(task.name), width, task.problem, kSplits.of(split), finding);
  return std::string(trim(line)) + '\n';
}

}  // namespace

void list_tasks(const ListOptions& options) {
  std::vector<Task> tasks = load_task_set(options.tasks, options.run.workers);
  std::erase_if(tasks, [&](const Task& task) { return !options.selection.has(task); });
  if (tasks.empty()) throw UserError(options.tasks.string() + " has no task in the chosen levels, problems and split");
  size_t width = 0;
  for (const Task& task : tasks) width = std::clamp<size_t>(task.name.size(), width, 64);
  const auto side = [&](const Task& task) { return split_of(split_id(task), options.selection.eval_percent()); };
  const auto line = [&](const Task& task, const std::optional<TaskReport>& report) {
    return options.json ? as_json(task, side(task), report) : as_text(task, side(task), report, width);
  };
  const int64_t held_out = std::ranges::count(tasks, Split::Eval, side);
  std::string totals = fmt::format("{}: {} train, {} eval", format_count(std::ssize(tasks), "task"),
                                   std::ssize(tasks) - held_out, held_out);

  if (options.check) {
    Run run(options.run);
    StatusLine status("tasks", "scorable");
    status.expect(std::ssize(tasks));
    OrderedOutput output([&](const std::string& text) { status.print(text); });
    std::atomic<int> scorable = 0;
    std::atomic<int> shrunk = 0;
    parallel_for(tasks.size(), options.run.threads, [&](size_t i) {
      bool reused = false;
      const TaskReport report = run.judge().examine(tasks[i], &reused);
      const bool good = report.status == Status::Correct;
      scorable += good ? 1 : 0;
      shrunk += good && report.shrunk ? 1 : 0;
      output.add(i, line(tasks[i], report));
      status.advance(good, reused);
    });
    totals += fmt::format("; {} can be scored on {}, {} of them shrunk", scorable.load(),
                          kDevices.of(run.judge().options().device), shrunk.load());
  } else {
    for (const Task& task : tasks) fmt::print("{}", line(task, std::nullopt));
  }
  fmt::print(options.json ? stderr : stdout, "{}\n", totals);
}

}  // namespace kettlecorn
