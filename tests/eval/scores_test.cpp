#include "run/scores.hpp"

#include <gtest/gtest.h>

#include "eval/score_table.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

using enum Status;

std::vector<TaskAttempts> example() {
  return {{.id = "fast once", .attempts = {{0, Correct, 4.0}, {1, Wrong}}},
          {.id = "slow twice", .attempts = {{0, Correct, 0.5}, {1, Correct, 0.5}}},
          {.id = "shrunk", .shrunk = true, .attempts = {{0, Correct}, {1, Unsupported}}},
          {.id = "half judged", .attempts = {{0, CompileError}, {1, InternalError}}},
          {.id = "unanswered"},
          {.id = "constant", .attempts = {{0, BadTask}, {1, BadTask}}},
          {.id = "our fault", .attempts = {{0, InternalError}}}};
}

TEST(Scores, PassAtKIsTheUnbiasedEstimate) {
  EXPECT_DOUBLE_EQ(pass_at_k(10, 3, 1), 0.3);
  EXPECT_DOUBLE_EQ(pass_at_k(10, 3, 5), 1 - 21.0 / 252);
  EXPECT_DOUBLE_EQ(pass_at_k(10, 0, 10), 0);
  EXPECT_DOUBLE_EQ(pass_at_k(10, 1, 10), 1);
}

TEST(Scores, WhatIsNoFaultOfACandidateIsInNoDenominator) {
  const Scores scores = score(example(), {}, true);
  EXPECT_EQ(std::tuple(scores.tasks, scores.unanswered, scores.answers, scores.compiled, scores.correct),
            std::tuple(5, 1, 7, 6, 4));
  EXPECT_EQ(scores.excluded.at(BadTask), std::vector<std::string>{"constant"});
  EXPECT_EQ(scores.excluded.at(InternalError), std::vector<std::string>{"our fault"});
  EXPECT_DOUBLE_EQ(scores.pass_at.at(1).value, (0.5 + 1 + 0.5) / 5);
  EXPECT_EQ(scores.pass_at.at(2).tasks, 5);
  EXPECT_DOUBLE_EQ(scores.pass_at.at(2).value, 0.6);
  EXPECT_FALSE(scores.pass_at.contains(5));
}

TEST(Scores, PassAtKDoesNotFallWhereSolvedTasksHaveFewerAnswers) {
  const std::vector<TaskAttempts> tasks = {{.id = "once", .attempts = {{0, Correct}}},
                                           {.id = "twice", .attempts = {{0, Wrong}, {1, Correct}}},
                                           {.id = "thrice", .attempts = {{0, Wrong}, {1, Wrong}, {2, Wrong}}}};
  const Scores scores = score(tasks, {1, 2, 3}, false);
  EXPECT_DOUBLE_EQ(scores.pass_at.at(1).value, 1.5 / 3);
  EXPECT_DOUBLE_EQ(scores.pass_at.at(2).value, 2.0 / 3);
  EXPECT_DOUBLE_EQ(scores.pass_at.at(3).value, 2.0 / 3);
  EXPECT_TRUE(contains(one_line(format_scores({{"ours", tasks}}, {})), "with fewer than 3 answers 2"));
}

TEST(ScoreTable, CountsThePureAnswersWhereTheJudgeSays) {
  const std::vector<TaskAttempts> judged = {
      {.attempts = {{0, Correct, {}, true}, {1, Correct, {}, false}, {2, Rejected, {}, true}, {3, Wrong}}}};
  const std::vector<TaskAttempts> theirs = {{.attempts = {{0, Correct}}}};
  const std::string text = one_line(format_scores({{"ours", judged}, {"theirs", theirs}}, {}));
  EXPECT_TRUE(contains(text, "correct and pure 25.0% (1/4) - correct 50.0% (2/4) 100.0% (1/1)")) << text;
}

TEST(Scores, SpeedLeavesShrunkTasksOut) {
  const Scores scores = score(example(), {}, true);
  EXPECT_EQ(scores.fast.at(1).tasks, 4);
  EXPECT_DOUBLE_EQ(scores.fast.at(0).value, 1.5 / 4);
  EXPECT_DOUBLE_EQ(scores.fast.at(0.5).value, 0.5 / 4);  // more than p, not as much as p
  EXPECT_DOUBLE_EQ(scores.fast_best.at(1).value, 0.25);
  EXPECT_DOUBLE_EQ(scores.geomean_speedup.value(), 1);
  EXPECT_TRUE(score(example(), {}, false).fast.empty());
}

TEST(ScoreTable, ShowsDenominatorsExclusionsAndShrunkTasksApart) {
  const std::string text = one_line(format_scores({{"ours", example(), true}}, {}));
  for (const char* row : {"all tasks ours at full size shrunk", "correct 57.1% (4/7) 60.0% (3/5) 50.0% (1/2)",
                          "fast_1 12.5% of 4 16.7% of 3 not timed", "bad_task: constant"}) {
    EXPECT_TRUE(contains(text, row)) << row << " is not in " << text;
  }
}

}  // namespace
}  // namespace kettlecorn
