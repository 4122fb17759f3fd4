#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <latch>

#include "serve/episode.hpp"
#include "serve/fair_queue.hpp"
#include "serve/metrics.hpp"
#include "serve/readers.hpp"
#include "serve/reward.hpp"
#include "serve/task_pool.hpp"

namespace kettlecorn::env {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Verdict timed(double low, double high = 0) {
  const Timing timing{.speedup_low = low, .speedup_high = std::max(low, high), .roofline_share = low / 8};
  return {.status = Status::Correct, .pure = true, .timing = timing};
}

double first_reward(const Verdict& verdict, const RewardOptions& options = {}) {
  return RewardTracker(options).reward_for(verdict, "code");
}

TEST(EnvReward, PaysForTheLowEndOfTheSpeedup) {
  EXPECT_DOUBLE_EQ(first_reward(timed(1)), 0.3);
  EXPECT_DOUBLE_EQ(first_reward(timed(4, 5)), 2.3);
  EXPECT_DOUBLE_EQ(first_reward(timed(100)), 3.3);
  EXPECT_NEAR(first_reward(timed(0.01)), 0.1, 1e-12);
  EXPECT_DOUBLE_EQ(first_reward({.status = Status::Correct}), 0.3);
  EXPECT_EQ(first_reward({.status = Status::Unsupported}), 0);
}

TEST(EnvReward, HasOtherKinds) {
  EXPECT_EQ(first_reward(timed(4), {.kind = RewardKind::Correctness}), 1);
  EXPECT_DOUBLE_EQ(first_reward(timed(4), {.kind = RewardKind::Roofline}), 0.65);
  const Verdict partly{.status = Status::Correct, .pure = false, .kernel_share = 0.25};
  EXPECT_DOUBLE_EQ(first_reward(partly, {.by_kernel_share = true}), 0.075);
  EXPECT_DOUBLE_EQ(first_reward(partly), 0.3);
}

TEST(EnvReward, ImprovementsAddUpToTheBest) {
  RewardTracker rewards({});
  EXPECT_DOUBLE_EQ(rewards.reward_for(timed(2), "a"), 1.3);
  EXPECT_EQ(rewards.reward_for(timed(1), "b"), 0);
  EXPECT_DOUBLE_EQ(rewards.reward_for(timed(4), "c"), 1);
  EXPECT_DOUBLE_EQ(rewards.best(), 2.3);
}

TEST(EnvReward, NeitherRepeatingNorNoiseEarnsAnything) {
  for (const RewardKind kind : {RewardKind::Speedup, RewardKind::Roofline, RewardKind::Correctness}) {
    RewardTracker rewards({.kind = kind});
    const double first = rewards.reward_for(timed(2, 2.2), "a");
    EXPECT_EQ(rewards.reward_for(timed(3), "a"), 0);
    EXPECT_EQ(rewards.reward_for(timed(2.3), "edited"), 0);
    EXPECT_EQ(rewards.best(), first);
    EXPECT_EQ(rewards.reward_for(timed(2.4), "faster") > 0, kind != RewardKind::Correctness);
  }
}

TEST(EnvReward, CanPayEveryAnswerInFull) {
  RewardTracker rewards({.improvement_only = false});
  EXPECT_DOUBLE_EQ(rewards.reward_for(timed(4), "a"), 2.3);
  EXPECT_DOUBLE_EQ(rewards.reward_for(timed(2), "b"), 1.3);
  EXPECT_DOUBLE_EQ(rewards.best(), 2.3);
}

TEST(EnvEpisode, EndsWhenNoAnswerCouldEarnMore) {
  const auto step_for = [](const Verdict& verdict, const RewardOptions& options = {}) {
    RewardTracker rewards(options);
    Baselines baselines;
    return make_step(verdict, "code", Problem({}, Rules::Mixed), rewards, baselines);
  };
  const Verdict untimed{.status = Status::Correct, .device = "cpu", .pure = false, .kernel_share = 0.5};
  EXPECT_TRUE(step_for(untimed).ends_episode);
  EXPECT_EQ(step_for(untimed).feedback, "Your answer is correct. It was not timed, since there is no GPU.");
  EXPECT_TRUE(step_for(timed(2), {.kind = RewardKind::Correctness}).ends_episode);
  for (const auto& [step, goal] : {std::pair(step_for(timed(2)), "Make it faster"),
                                   std::pair(step_for(untimed, {.by_kernel_share = true}), "Move more"),
                                   std::pair(step_for({.status = Status::Wrong}), "Mend it")}) {
    EXPECT_FALSE(step.ends_episode);
    EXPECT_THAT(step.feedback, HasSubstr(goal));
  }
}

TEST(EnvEpisode, DoesNotExpireWhileItsLastStepIsStored) {
  Episode episode{.max_turns = 1};
  EXPECT_FALSE(has_expired(episode, -1));
  episode.steps.emplace_back();
  episode.stepping = true;
  EXPECT_FALSE(has_expired(episode, -1));
  episode.stepping = false;
  EXPECT_TRUE(has_expired(episode, -1));
  EXPECT_FALSE(has_expired(episode, 1e6));
}

TEST(EnvEpisode, CommentsAndSpacesMakeNoNewAnswer) {
  const auto key = [](const char* code) { return Submission(std::string("```python\n") + code + "```").key; };
  const std::string plain = key("if a:\n  b = 'c'\n  d = 1\n");
  EXPECT_EQ(key("# Faster.\nif a:  # again\n\n  b = 'c'\n  d=1\n"), plain);
  EXPECT_NE(key("if a:\n  b = 'e'\n  d = 1\n"), plain);
  EXPECT_NE(key("if a:\n  b = 'c'\nd = 1\n"), plain);
  EXPECT_NE(key("s = '''\n#define N 1\n'''\n"), key("s = '''\n#define N 2\n'''\n"));
}

TEST(EnvReaders, LongMessagesHoldUpNoShortOneAndAreGivenUpInTime) {
  std::latch reading(1);
  std::latch may_end(1);
  std::latch short_was_read(1);
  std::atomic<int> given_up = 0;
  const auto give_up = [&] { ++given_up; };
  const auto read_slowly = [&] {
    reading.count_down();
    may_end.wait();
  };
  Readers readers;
  readers.post(1 << 20, read_slowly, give_up);
  reading.wait();
  readers.post(
      1 << 20, [] { FAIL(); }, give_up);
  readers.post(
      100, [&] { short_was_read.count_down(); }, give_up);
  short_was_read.wait();
  readers.expire(0);
  EXPECT_EQ(given_up, 1);
  may_end.count_down();
}

TEST(EnvReward, RolloutsOfATaskShareItsFirstBaseline) {
  Baselines baselines;
  const auto speedup_low = [&](const char* task, double reference_ms) {
    Verdict verdict{.timing = Timing{.reference_ms = reference_ms, .candidate_ms = 2, .candidate_samples_ms = {2, 2}}};
    baselines.apply(task, verdict);
    return verdict.timing->speedup_low;
  };
  EXPECT_EQ(speedup_low("a", 4), 2);
  EXPECT_EQ(speedup_low("a", 6), 2);
  EXPECT_EQ(speedup_low("b", 6), 3);
}

TEST(EnvReward, EachWorkloadHasABaselineOfItsOwn) {
  Baselines baselines;
  const auto speedup_low = [&](double second_ms) {
    const Timing first = {.reference_ms = 4, .candidate_ms = 2, .candidate_samples_ms = {2, 2}};
    Timing second = first;
    second.reference_ms = second_ms;
    Verdict verdict{.timing = first, .workloads = {{.timing = first}, {.timing = second}}};
    baselines.apply("a", verdict);
    return verdict.timing->speedup_low;
  };
  EXPECT_DOUBLE_EQ(speedup_low(16), 4);
  EXPECT_DOUBLE_EQ(speedup_low(100), 4);
}

std::vector<FairQueue::Id> pop_all(FairQueue& queue) {
  std::vector<FairQueue::Id> order;
  while (const auto job = queue.pop()) order.push_back(*job);
  return order;
}

TEST(EnvQueue, AlternatesBetweenClients) {
  FairQueue queue;
  for (const int job : {1, 2, 3, 4}) queue.push("greedy", "task", job);
  EXPECT_EQ(queue.pop(), 1U);
  EXPECT_EQ(queue.ahead_of("modest"), 1U);
  for (const int job : {11, 12}) queue.push("modest", "task", job);
  EXPECT_THAT(pop_all(queue), ElementsAre(11, 2, 12, 3, 4));
}

TEST(EnvQueue, GivesAFreeSlotToTheClientWithFewestRunning) {
  FairQueue queue;
  for (const int job : {1, 2, 3}) queue.push("slow", "task", job);
  queue.pop();
  for (const int job : {11, 12, 13}) queue.push("quick", "task", job);
  for (const FairQueue::Id job : {11, 12, 13}) {
    EXPECT_EQ(queue.pop(), job);
    queue.finish("quick");
  }
}

TEST(EnvQueue, GathersATasksJobsButNotThoseThatComeLater) {
  FairQueue queue;
  for (const int job : {1, 2, 3, 4}) queue.push("client", job % 2 == 1 ? "odd" : "even", job);
  EXPECT_EQ(queue.pop(), 1U);
  queue.push("client", "odd", 5);
  EXPECT_THAT(pop_all(queue), ElementsAre(3, 2, 4, 5));
}

TEST(EnvTaskPool, ASeedEndsAtOneTaskWhicheverAreKnownToBeBad) {
  std::vector<Task> tasks(20);
  for (size_t i = 0; i < tasks.size(); ++i) tasks[i].name = std::to_string(i);
  const auto is_flawed = [](const Problem& problem) { return problem.task.name.size() == 2; };
  const TaskPool known(tasks, std::nullopt);
  for (const auto& problem : known.in(Split::All)) problem->error = is_flawed(*problem) ? "flawed" : "";
  for (uint64_t seed = 0; seed < 50; ++seed) {
    const TaskPool fresh(tasks, std::nullopt);
    std::mt19937_64 random(seed);
    std::mt19937_64 same = random;
    auto problem = fresh.draw(Split::All, random);
    for (; is_flawed(*problem); problem = fresh.draw(Split::All, random)) problem->error = "flawed";
    EXPECT_EQ(problem->task.name, known.draw(Split::All, same)->task.name);
  }
}

TEST(EnvTaskPool, RulesAreStrictForOneRankAndMixedForSeveral) {
  const Task several{{}, "def solution(x):\n    return x\ndef get_inputs(rank, world_size):\n    return []\n"};
  const Task one{{}, "class Model(nn.Module):\n    pass\ndef get_inputs():\n    return []\n"};
  EXPECT_EQ(Problem(one, std::nullopt).rules, Rules::Strict);
  EXPECT_EQ(Problem(several, std::nullopt).rules, Rules::Mixed);
  EXPECT_EQ(Problem(several, Rules::Strict).rules, Rules::Strict);
}

TEST(EnvMetrics, HistogramsAreCumulative) {
  Metrics metrics;
  for (const double seconds : {0.5, 2.0, 1000.0}) metrics.observe(Metric::JobSeconds, seconds);
  for (const char* line : {"bucket{le=\"0.25\"} 0", "bucket{le=\"0.5\"} 1", "bucket{le=\"300\"} 2",
                           "bucket{le=\"+Inf\"} 3", "sum 1002.5", "count 3"}) {
    EXPECT_THAT(metrics.text(), HasSubstr(std::string("\nkettlecorn_job_seconds_") + line + "\n"));
  }
}

}  // namespace
}  // namespace kettlecorn::env
