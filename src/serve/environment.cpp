#include "serve/environment.hpp"

#include <fmt/core.h>

#include <cstdio>

#include "judge/reasons.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"

namespace kettlecorn::env {
namespace {

// A task may have failed only because another's candidate had filled the device, so in time it is examined again.
constexpr double kFlawSeconds = 1800;

Refusal bad_task(const Problem& problem) {
  return {Trouble::BadTask, fmt::format("the task {} cannot be scored: {}", problem.task.name, problem.flaw)};
}

void say(const std::string& text) { std::fprintf(stderr, "kettlecorn: %s\n", one_line(text).c_str()); }

Job examination(Judge& judge, const std::shared_ptr<Problem>& problem) {
  return {problem->key, problem->key, [&judge, problem](const std::stop_token&) {
            const TaskReport report = judge.examine(problem->task);
            return Verdict{.status = report.status, .message = report.message, .shrunk = report.shrunk};
          }};
}

}  // namespace

Environment::Environment(Desk& desk, Judge& judge, Deck& deck, Scheduler& scheduler, Metrics& metrics,
                         EpisodeWriter* store, const RewardOptions& reward, int max_turns)
    : desk_(desk),
      judge_(judge),
      deck_(deck),
      scheduler_(scheduler),
      metrics_(metrics),
      store_(store),
      reward_(reward),
      max_turns_(max_turns),
      health_(judge, scheduler) {
  metrics.set(Metric::Tasks, static_cast<double>(deck.in(Split::All).size()));
  store_desk_.open([] {});
}

std::shared_ptr<Problem> Environment::problem_named(const std::string& id) const {
  if (auto problem = deck_.find(id)) return problem;
  throw Refusal{Trouble::UnknownTask, fmt::format("unknown task_id '{}': ids here look like '{}'", shorten(id, 200),
                                                  deck_.in(Split::All).front()->task.name)};
}

EpisodePtr Environment::begin(std::shared_ptr<Problem> problem, const ResetArguments& arguments) {
  metrics_.add(Metric::Episodes);
  const std::string fresh = fmt::format("{:016x}{:016x}", random_seed(), random_seed());
  return std::make_shared<Episode>(
      Episode{.id = arguments.episode_id.empty() ? fresh : arguments.episode_id,
              .problem = std::move(problem),
              .language = arguments.language,
              .max_turns = static_cast<int>(std::min<int64_t>(arguments.max_turns.value_or(max_turns_), max_turns_)),
              .purse = Purse(reward_)});
}

EpisodePtr Environment::single_turn(std::shared_ptr<Problem> problem) {
  return begin(std::move(problem), {.max_turns = 1});
}

Refusal Environment::fault_in(const Verdict& verdict, Problem& problem) {
  if (verdict.status == Status::InternalError) {
    health_.doubt();
    say(fmt::format("an internal error on {}: {}", problem.task.name, verdict.message));
    return {Trouble::Internal,
            "the judge failed, which is not the answer's fault. No turn was used: " + verdict.message};
  }
  const bool is_news = problem.flaw.empty() && deck_.find(problem.task.name).get() == &problem;
  problem.flaw = verdict.message.empty() ? std::string(kStatuses.of(verdict.status)) : verdict.message;
  if (is_news) {
    flawed_.emplace_back(deck_.find(problem.task.name), Stopwatch());
    metrics_.add(Metric::BadTasks);
    say(bad_task(problem).message);
  }
  return bad_task(problem);
}

void Environment::forgive_old_flaws() {
  for (; !flawed_.empty() && flawed_.front().second.seconds() > kFlawSeconds; flawed_.pop_front()) {
    flawed_.front().first->flaw.clear();
    flawed_.front().first->examined = false;
    metrics_.add(Metric::BadTasks, -1);
  }
}

void Environment::reset(const ResetArguments& arguments, const Caller& caller, const Answer<EpisodePtr>& answer) {
  forgive_old_flaws();
  if (arguments.task_id) problem_named(*arguments.task_id);
  deal(arguments, std::make_shared<std::mt19937_64>(arguments.seed.value_or(random_seed())), caller, answer);
}

void Environment::deal(const ResetArguments& arguments, const std::shared_ptr<std::mt19937_64>& random,
                       const Caller& caller, const Answer<EpisodePtr>& answer) {
  const Split split = arguments.split.value_or(deck_.in(Split::Train).empty() ? Split::Eval : Split::Train);
  const std::shared_ptr<Problem> problem =
      arguments.task_id ? deck_.find(*arguments.task_id) : deck_.draw(split, *random);
  if (!problem) {
    return answer(Refusal{Trouble::BadTask, fmt::format("the split '{}' has no task{}", kSplits.of(split),
                                                        deck_.in(split).empty() ? "" : " that can be scored")});
  }
  if (!problem->flaw.empty()) return answer(bad_task(*problem));
  if (problem->examined) return answer(begin(problem, arguments));

  scheduler_.submit(examination(judge_, problem), caller, [=, this](const std::variant<Verdict, Refusal>& outcome) {
    if (const auto* refusal = std::get_if<Refusal>(&outcome)) return answer(*refusal);
    const auto& verdict = std::get<Verdict>(outcome);
    if (verdict.status == Status::Correct) {
      problem->examined = true;
      problem->shrunk = verdict.shrunk;
      return answer(begin(problem, arguments));
    }
    const Refusal fault = fault_in(verdict, *problem);
    if (fault.trouble == Trouble::Internal) return answer(fault);
    deal(arguments, random, caller, answer);
  });
}

void Environment::step(const EpisodePtr& episode, const std::shared_ptr<const Submission>& submission,
                       const std::string& request_id, const Caller& caller, const Answer<EpisodePtr>& answer) {
  if (episode->stepping) throw Refusal{Trouble::StepInFlight, "this episode's last step is still being judged", 1};
  if (!request_id.empty() && request_id == episode->last_request) {
    if (submission->reply_digest == episode->last_reply) return answer(episode);
    throw Refusal{Trouble::Invalid, "`request_id` is that of the last step, which had other code"};
  }
  if (episode->done()) throw Refusal{Trouble::EpisodeOver, "the episode is done: call reset"};
  forgive_old_flaws();
  const std::shared_ptr<Problem> problem = episode->problem;
  if (!problem->flaw.empty()) throw bad_task(*problem);

  Job job{.key = problem->key + submission->code_digest, .task = problem->key};
  job.work = [&judge = judge_, problem, submission](const std::stop_token& stop) {
    return judge_code(judge, *problem, submission->code, stop);
  };
  episode->stepping = true;
  const Answer<EpisodePtr> finish = [episode, answer](const std::variant<EpisodePtr, Refusal>& outcome) {
    episode->stepping = false;
    episode->idle = {};
    answer(outcome);
  };
  scheduler_.submit(std::move(job), caller, [=, this](const std::variant<Verdict, Refusal>& outcome) {
    if (const auto* refusal = std::get_if<Refusal>(&outcome)) return finish(*refusal);
    const auto& verdict = std::get<Verdict>(outcome);
    if (!is_about_candidate(verdict.status)) return finish(fault_in(verdict, *problem));
    if (!episode->language->runs_on_cpu && verdict.reason == code_of(Reason::NeedsGpu)) {
      return finish(Refusal{Trouble::BadTask, fmt::format("the episode asked for {}, which this server cannot run: {}",
                                                          episode->language->title, verdict.message)});
    }
    episode->steps.push_back(settle(verdict, submission->key, *problem, episode->purse, baselines_));
    episode->last_request = request_id;
    episode->last_reply = submission->reply_digest;
    record(episode, submission, [finish, episode] { finish(episode); });
  });
}

void Environment::record(const EpisodePtr& episode, const std::shared_ptr<const Submission>& submission,
                         const Desk::Errand& done) {
  metrics_.add(Metric::Steps, 1, kStatuses.of(episode->steps.back().verdict.status));
  metrics_.add(Metric::Reward, episode->steps.back().reward);
  if (store_ == nullptr) return done();
  ++storing_;
  store_desk_.post([=, this] {
    // A full disk must not stop the training.
    try {
      store_->add_step(*episode, submission->reply, judge_.options());
      store_works_ = true;
    } catch (const std::exception& error) {
      metrics_.add(Metric::StoreErrors);
      if (std::exchange(store_works_, false)) say(std::string("steps are not being stored: ") + error.what());
    }
    desk_.post([this, done] {
      --storing_;
      done();
    });
  });
}

}  // namespace kettlecorn::env
