#include "eval/evaluate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "eval/answers.hpp"
#include "eval/earlier_verdicts.hpp"
#include "eval/kernelbench_harness.hpp"
#include "judge/placement.hpp"
#include "run/shard_log.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"
#include "util/status_line.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

using Tasks = std::vector<const Task*>;

std::vector<Answer> select_answers(const EvalOptions& options, const std::vector<Task>& set) {
  const fs::path& path = options.answers.empty() ? options.run.folder : options.answers;
  Answers answers = options.answers.empty() || is_folder(path) ? read_answer_folder(path, set)
                                                               : read_answer_file(path, options.field, set);
  if (!answers.unmatched.empty()) {
    const std::string message =
        fmt::format("{} has no task for {}, such as {}", options.tasks.string(),
                    format_count(std::ssize(answers.unmatched), "answer"), answers.unmatched[0]);
    if (answers.matched.empty()) throw UserError(message);
    fmt::print(stderr, "kettlecorn: {}\n", message);
  }
  if (!answers.misnamed.empty()) {
    fmt::print(stderr, "kettlecorn: skipped {} not named level_<L>_problem_<P>_sample_<S>_kernel.py: {}\n",
               format_count(std::ssize(answers.misnamed), "file"),
               shorten(one_line(join(answers.misnamed, ", ")), 500));
  }
  std::erase_if(answers.matched, [&](const Answer& answer) { return !options.selection.has(set[answer.task]); });
  if (answers.matched.empty()) throw UserError("no answer is for the chosen levels, problems and split");
  return std::move(answers.matched);
}

// Unless levels are named, those without any answer are no part of this run.
Tasks select_tasks(const Selection& selection, const std::vector<Task>& set, const std::vector<Answer>& answers) {
  std::set<int64_t> answered;
  for (const Answer& answer : answers) answered.insert(set[answer.task].level);
  Tasks tasks;
  for (const Task& task : set) {
    if (selection.has(task) && (selection.names_levels() || answered.contains(task.level))) tasks.push_back(&task);
  }
  return tasks;
}

std::vector<NamedTask> name_tasks(const std::vector<Task>& set, const Tasks& tasks,
                                  const std::vector<Answer>& answers) {
  std::vector<std::set<int64_t>> samples(set.size());
  for (const Answer& answer : answers) samples[answer.task].insert(answer.sample);
  std::vector<NamedTask> named;
  for (const Task* task : tasks) {
    named.push_back({task->name, task->level, task->problem, std::move(samples[task - set.data()])});
  }
  return named;
}

// It returns a copy, so that memory holds only the code of the answers that are being judged.
Answer with_code(Answer answer) {
  read_code(answer);
  return answer;
}

// A task that cannot be scored is excluded, whatever became of its samples.
StoredVerdict verdict_without_code(Run& run, const Task& task, Verdict verdict) {
  bool reused = false;
  const TaskReport report = run.judge().examine(task, &reused);
  if (report.status != Status::Correct) return run.judge().judge(task, {verdict.candidate, ""});
  verdict.device = kDevices.of(run.judge().options().device);
  verdict.shrunk = report.shrunk;
  return {verdict, reused};
}

void for_each_answer(size_t count, int threads, const char* what, const std::function<StoredVerdict(size_t)>& decide) {
  StatusLine status(what, "correct");
  status.expect(static_cast<int64_t>(count));
  parallel_for(count, threads, [&](size_t i) {
    const auto [verdict, reused] = decide(i);
    if (verdict.reason == kUnreadable) status.note(verdict.message);
    if (verdict.status == Status::InternalError) {
      status.note(fmt::format("{}: internal error: {}", verdict.candidate, verdict.message));
    }
    status.advance(verdict.status == Status::Correct, reused);
  });
}

// Returns the indices of this shard's answers, and logs their tasks. The first shard logs the unanswered tasks too.
std::vector<size_t> take_share(Shard shard, const std::vector<Task>& set, const Tasks& tasks,
                               const std::vector<Answer>& answers, VerdictLog& log) {
  std::vector<ItemGroup> groups(set.size());
  for (const Answer& answer : answers) ++groups[answer.task].items;
  const Division division(shard, groups);
  std::vector<int64_t> seen(set.size());
  std::vector<int64_t> taken(set.size());
  std::vector<size_t> chosen;
  for (size_t index = 0; index < answers.size(); ++index) {
    const size_t task = answers[index].task;
    if (!division.takes(task, seen[task]++)) continue;
    ++taken[task];
    chosen.push_back(index);
  }
  for (const Task* task : tasks) {
    const ptrdiff_t number = task - set.data();
    if (taken[number] > 0 || shard.id == 0) log.add_task(number, *task, taken[number]);
  }
  return chosen;
}

std::string digest_inputs(const EvalOptions& options, const Tasks& tasks, const std::vector<Answer>& answers) {
  std::string digest = hash_hex({dump_json(options.ks), kProtocols.of(options.protocol)});
  for (const Task* task : tasks) digest = hash_hex({digest, task->name, task->source()});
  for (const Answer& answer : answers) {
    digest =
        hash_hex({digest, fmt::format("{} {}", answer.task, answer.sample), with_code(answer).candidate().digest()});
  }
  return digest;
}

// `chosen` indexes `answers`.
void judge_answers(const EvalOptions& options, Run& run, const std::vector<Task>& set,
                   const std::vector<Answer>& answers, const std::vector<size_t>& chosen, VerdictLog& log) {
  for_each_answer(chosen.size(), options.run.threads, "answers", [&](size_t i) {
    const Answer answer = with_code(answers[chosen[i]]);
    const Task& task = set[answer.task];
    const Candidate candidate = answer.candidate();
    StoredVerdict stored =
        answer.unanswered ? verdict_without_code(run, task, *answer.unanswered) : run.judge().judge(task, candidate);
    log.add_verdict(chosen[i], answer.task, answer.sample, answer.code, stored.verdict);
    return stored;
  });
  if (options.protocol != Protocol::KernelBench) return;
  // Afterwards, so that it cannot disturb the judge's timing.
  KernelBenchHarness harness(run, options.run.workers);
  for_each_answer(chosen.size(), options.run.threads, "answers by KernelBench's checks", [&](size_t i) {
    const Answer answer = with_code(answers[chosen[i]]);
    StoredVerdict stored = answer.unanswered ? verdict_without_code(run, set[answer.task], *answer.unanswered)
                                             : harness.check(set[answer.task], answer.candidate());
    log.add_harness_verdict(chosen[i], stored.verdict);
    return stored;
  });
}

EvalReport report_shard(Shard shard, const LoggedRun& run) {
  const int64_t answers = count_answers(run);
  const int64_t correct = count_answers(run, Status::Correct);
  return {fmt::format("shard {}: {}, {} correct; `kettlecorn merge` scores all the shards\n", shard.name(),
                      format_count(answers, "answer"), correct),
          dump_json({{"shard", shard.name()}, {"answers", answers}, {"correct", correct}}) + '\n',
          count_answers(run, Status::InternalError)};
}

}  // namespace

EvalReport evaluate(const EvalOptions& options) {
  const std::vector<Task> set = load_task_set(options.tasks, options.run.workers);
  const std::vector<Answer> answers = select_answers(options, set);
  const Tasks tasks = select_tasks(options.selection, set, answers);
  const auto has_ranks = [](const Task* task) { return task->is_multi_rank(); };
  const auto is_module = [](const Task* task) { return task->kind() == ReferenceKind::Module; };
  if (options.protocol == Protocol::KernelBench && !std::ranges::all_of(tasks, is_module)) {
    throw UserError("--protocol kernelbench: that harness cannot run multi-rank tasks, or functions");
  }
  std::vector<TaskOrigin> origins;
  for (const TaskOrigin* origin : tasks) origins.push_back(*origin);
  const std::optional<Scoring> compared = read_compared(options.compare, options.run.folder, origins);
  const std::string inputs = options.shard ? digest_inputs(options, tasks, answers) : "";

  RunOptions own = options.run;
  if (options.shard) own.folder = options.shard_folder;
  Run run(own);
  const bool timing =
      run.judge().options().timing && (!std::ranges::all_of(tasks, has_ranks) || has_gpu_for_each(own.judge.ranks));
  // A shard's store is its own, and nothing is written from it until the merge.
  const std::vector<LoggedTask> kept =
      choose_kept_verdicts(run.store(), RunKind::Eval, run.describe(), timing, name_tasks(set, tasks, answers),
                           options.prune || options.shard ? Unnamed::Prune : Unnamed::Keep);
  ShardLog part(run.store(), RunKind::Eval, options.shard);
  VerdictLog log(run.store(), RunKind::Eval, run.describe(), timing, options.ks);
  const std::vector<size_t> chosen = take_share(options.shard.value_or(Shard()), set, tasks, answers, log);
  judge_answers(options, run, set, answers, chosen, log);
  const LoggedRun judged = log.read();
  log.finish(kept);
  part.finish(inputs, own.judge, run.describe());
  if (options.shard) return report_shard(*options.shard, judged);
  return summarise_eval(judged, kept, compared, run.store(), own.folder);
}

}  // namespace kettlecorn
