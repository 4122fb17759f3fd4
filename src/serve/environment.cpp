#include "serve/environment.hpp"

#include <fmt/core.h>

#include <cstdio>

#include "judge/reasons.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"

namespace kettlecorn::env {
namespace {

// A task may have failed only because another's candidate had filled the device, so in time it is examined again.
constexpr double kBadTaskSeconds = 1800;

Refusal bad_task(const Problem& problem) {
  return {ErrorKind::BadTask, fmt::format("the task {} cannot be scored: {}", problem.task.name, problem.error)};
}

void log_line(const std::string& text) { std::fprintf(stderr, "kettlecorn: %s\n", one_line(text).c_str()); }

Job examine_job(Judge& judge, const std::shared_ptr<Problem>& problem) {
  return {problem->key, problem->key, [&judge, problem](const std::stop_token&) {
            const TaskReport report = judge.examine(problem->task);
            return Verdict{.status = report.status, .message = report.message, .shrunk = report.shrunk};
          }};
}

}  // namespace

Environment::Environment(EventLoop& loop, Judge& judge, TaskPool& task_pool, Scheduler& scheduler, Metrics& metrics,
                         EpisodeWriter* store, const RewardOptions& reward, int max_turns)
    : loop_(loop),
      judge_(judge),
      task_pool_(task_pool),
      scheduler_(scheduler),
      metrics_(metrics),
      store_(store),
      reward_(reward),
      max_turns_(max_turns),
      health_(judge, scheduler) {
  metrics.set(Metric::Tasks, static_cast<double>(task_pool.in(Split::All).size()));
  store_loop_.start([] {});
}

std::shared_ptr<Problem> Environment::problem_named(const std::string& id) const {
  if (auto problem = task_pool_.find(id)) return problem;
  throw Refusal{ErrorKind::UnknownTask, fmt::format("unknown task_id '{}': ids here look like '{}'", shorten(id, 200),
                                                    task_pool_.in(Split::All).front()->task.name)};
}

EpisodePtr Environment::begin(std::shared_ptr<Problem> problem, const ResetArguments& arguments) {
  metrics_.add(Metric::Episodes);
  const std::string fresh = fmt::format("{:016x}{:016x}", random_seed(), random_seed());
  return std::make_shared<Episode>(
      Episode{.id = arguments.episode_id.empty() ? fresh : arguments.episode_id,
              .problem = std::move(problem),
              .language = arguments.language,
              .max_turns = static_cast<int>(std::min<int64_t>(arguments.max_turns.value_or(max_turns_), max_turns_)),
              .rewards = RewardTracker(reward_)});
}

EpisodePtr Environment::single_turn(std::shared_ptr<Problem> problem) {
  return begin(std::move(problem), {.max_turns = 1});
}

Refusal Environment::refusal_for(const Verdict& verdict, Problem& problem) {
  if (verdict.status == Status::InternalError) {
    health_.request_check();
    log_line(fmt::format("an internal error on {}: {}", problem.task.name, verdict.message));
    return {ErrorKind::Internal,
            "the judge failed, which is not the answer's fault. No turn was used: " + verdict.message};
  }
  const bool is_new = problem.error.empty() && task_pool_.find(problem.task.name).get() == &problem;
  problem.error = verdict.message.empty() ? std::string(kStatuses.of(verdict.status)) : verdict.message;
  if (is_new) {
    bad_tasks_.emplace_back(task_pool_.find(problem.task.name), Stopwatch());
    metrics_.add(Metric::BadTasks);
    log_line(bad_task(problem).message);
  }
  return bad_task(problem);
}

void Environment::retry_old_bad_tasks() {
  for (; !bad_tasks_.empty() && bad_tasks_.front().second.seconds() > kBadTaskSeconds; bad_tasks_.pop_front()) {
    bad_tasks_.front().first->error.clear();
    bad_tasks_.front().first->examined = false;
    metrics_.add(Metric::BadTasks, -1);
  }
}

void Environment::reset(const ResetArguments& arguments, const Caller& caller, const Responder<EpisodePtr>& respond) {
  retry_old_bad_tasks();
  if (arguments.task_id) problem_named(*arguments.task_id);
  choose_task(arguments, std::make_shared<std::mt19937_64>(arguments.seed.value_or(random_seed())), caller, respond);
}

void Environment::choose_task(const ResetArguments& arguments, const std::shared_ptr<std::mt19937_64>& random,
                              const Caller& caller, const Responder<EpisodePtr>& respond) {
  const Split split = arguments.split.value_or(task_pool_.in(Split::Train).empty() ? Split::Eval : Split::Train);
  const std::shared_ptr<Problem> problem =
      arguments.task_id ? task_pool_.find(*arguments.task_id) : task_pool_.draw(split, *random);
  if (!problem) {
    return respond(Refusal{ErrorKind::BadTask, fmt::format("the split '{}' has no task{}", kSplits.of(split),
                                                           task_pool_.in(split).empty() ? "" : " that can be scored")});
  }
  if (!problem->error.empty()) return respond(bad_task(*problem));
  if (problem->examined) return respond(begin(problem, arguments));

  scheduler_.submit(examine_job(judge_, problem), caller, [=, this](const std::variant<Verdict, Refusal>& outcome) {
    if (const auto* refusal = std::get_if<Refusal>(&outcome)) return respond(*refusal);
    const auto& verdict = std::get<Verdict>(outcome);
    if (verdict.status == Status::Correct) {
      problem->examined = true;
      problem->shrunk = verdict.shrunk;
      return respond(begin(problem, arguments));
    }
    const Refusal fault = refusal_for(verdict, *problem);
    if (fault.kind == ErrorKind::Internal) return respond(fault);
    choose_task(arguments, random, caller, respond);
  });
}

void Environment::step(const EpisodePtr& episode, const std::shared_ptr<const Submission>& submission,
                       const std::string& request_id, const Caller& caller, const Responder<EpisodePtr>& respond) {
  if (episode->stepping) throw Refusal{ErrorKind::StepInFlight, "this episode's last step is still being judged", 1};
  if (!request_id.empty() && request_id == episode->last_request) {
    if (submission->reply_digest == episode->last_reply) return respond(episode);
    throw Refusal{ErrorKind::Invalid, "`request_id` is that of the last step, which had other code"};
  }
  if (episode->done()) throw Refusal{ErrorKind::EpisodeOver, "the episode is done: call reset"};
  retry_old_bad_tasks();
  const std::shared_ptr<Problem> problem = episode->problem;
  if (!problem->error.empty()) throw bad_task(*problem);

  Job job{.key = problem->key + submission->code_digest, .task = problem->key};
  job.work = [&judge = judge_, problem, submission](const std::stop_token& stop) {
    return judge_code(judge, *problem, submission->code, stop);
  };
  episode->stepping = true;
  const Responder<EpisodePtr> finish = [episode, respond](const std::variant<EpisodePtr, Refusal>& outcome) {
    episode->stepping = false;
    episode->idle = {};
    respond(outcome);
  };
  scheduler_.submit(std::move(job), caller, [=, this](const std::variant<Verdict, Refusal>& outcome) {
    if (const auto* refusal = std::get_if<Refusal>(&outcome)) return finish(*refusal);
    const auto& verdict = std::get<Verdict>(outcome);
    if (!is_about_candidate(verdict.status)) return finish(refusal_for(verdict, *problem));
    if (!episode->language->runs_on_cpu && verdict.reason == code_of(Reason::NeedsGpu)) {
      return finish(
          Refusal{ErrorKind::BadTask, fmt::format("the episode asked for {}, which this server cannot run: {}",
                                                  episode->language->title, verdict.message)});
    }
    episode->steps.push_back(make_step(verdict, submission->key, *problem, episode->rewards, baselines_));
    episode->last_request = request_id;
    episode->last_reply = submission->reply_digest;
    record(episode, submission, [finish, episode] { finish(episode); });
  });
}

void Environment::record(const EpisodePtr& episode, const std::shared_ptr<const Submission>& submission,
                         const EventLoop::Callback& done) {
  metrics_.add(Metric::Steps, 1, kStatuses.of(episode->steps.back().verdict.status));
  metrics_.add(Metric::Reward, episode->steps.back().reward);
  if (store_ == nullptr) return done();
  ++storing_;
  store_loop_.post([=, this] {
    // A full disk must not stop the training.
    try {
      store_->add_step(*episode, submission->reply, judge_.options());
      store_works_ = true;
    } catch (const std::exception& error) {
      metrics_.add(Metric::StoreErrors);
      if (std::exchange(store_works_, false)) log_line(std::string("steps are not being stored: ") + error.what());
    }
    loop_.post([this, done] {
      --storing_;
      done();
    });
  });
}

}  // namespace kettlecorn::env
