#include "judge/trials.hpp"

#include <gmock/gmock.h>

#include <algorithm>

namespace kettlecorn {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// By default it has one float output, which differs from trial to trial and has no rounding error.
struct FakeReference : ReferenceProbe {
  TrialSummary summary{.outputs = {{.node = {.path = "output", .shape = Shape{100}, .dtype = "float32"}, .rms = 1}},
                       .contrast = std::vector<Distance>{{.ratio = 1, .count = 100, .error_rms = 1}},
                       .can_vary = true};
  std::map<Variation, Failure> failures;
  std::optional<Variation> gives_nan;
  std::map<Rerun, Distance> moves;
  std::optional<Variation> has_ties;

  CallResult<TrialSummary> summarise(const Trial& trial) override {
    if (failures.contains(trial.variation)) return CallResult<TrialSummary>(failures.at(trial.variation));
    TrialSummary found = summary;
    found.outputs[0].not_finite = trial.variation == gives_nan ? 1 : 0;
    return CallResult<TrialSummary>(found);
  }

  CallResult<Distances> rerun(Rerun way, const Trial& trial, double /*limit*/, int /*draw*/) override {
    if (trial.variation == has_ties) return CallResult<Distances>(Distances({{.ratio = 1, .beyond = 50}}));
    return CallResult<Distances>(Distances(std::vector(trial.outputs.size(), moves[way])));
  }

  TrialPlan plan(TrialSettings settings = {}) {
    settings.tolerance = 0.01;
    return plan_trials(*this, settings);
  }
};

Reason problem_of(const TrialPlan& plan) { return plan.problem ? plan.problem->reason : Reason::Passed; }

std::vector<int> indices(const TrialPlan& plan) {
  std::vector<int> found;
  found.reserve(plan.trials.size());
  for (const Trial& trial : plan.trials) found.push_back(trial.index);
  return found;
}

TEST(Trials, AFewValuesAreChangedRightAfterTheLastPreciseTrial) {
  const TrialPlan plan = FakeReference().plan();
  ASSERT_THAT(indices(plan), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, 7, 8, 9, 10));
  EXPECT_TRUE(plan.trials[8].few_changed && plan.trials[8].refill);
  EXPECT_EQ(plan.trials[8].seed, plan.trials[7].seed);
  EXPECT_NE(plan.trials[0].seed, plan.trials[1].seed);
}

TEST(Trials, NoiseIsDeferredOnlyWhereItDecidesNothingInThePlan) {
  const auto measured = [](TrialPlan plan) {
    std::erase_if(plan.trials, [](const Trial& trial) { return !trial.is_measured; });
    return indices(plan);
  };
  FakeReference reference;
  reference.moves[Rerun::Rounded] = {.ratio = 0.02, .count = 100};
  const TrialPlan plan = reference.plan({.may_defer_noise = true});
  EXPECT_EQ(indices(plan), indices(reference.plan()));
  EXPECT_THAT(measured(plan), ElementsAre(0, 1, 7));
  EXPECT_DOUBLE_EQ(plan.trials[2].allowances(0).at(0).ratio, 0.01);
  const Trial later = std::get<Trial>(measure_allowances(reference, plan.settings, plan.trials[2], 0));
  EXPECT_DOUBLE_EQ(later.allowances(0).at(0).ratio, reference.plan().trials[2].allowances(0).at(0).ratio);

  reference.has_ties = Variation::Spikes;
  EXPECT_EQ(indices(reference.plan({.may_defer_noise = true})), indices(reference.plan()));
  EXPECT_THAT(measured(reference.plan({.may_defer_noise = true})), ElementsAre(0, 1, 4, 7));
  // It varies by less than its noise.
  reference.summary.contrast = std::vector<Distance>{{.ratio = 0.02, .count = 100, .error_rms = 1e-4}};
  reference.has_ties.reset();
  EXPECT_EQ(problem_of(reference.plan({.may_defer_noise = true})), Reason::ConstantOutput);
}

TEST(Trials, FollowTheInputsTheDepthAndTheCount) {
  FakeReference reference;
  EXPECT_THAT(indices(reference.plan({.depth = Depth::OneCall})), ElementsAre(0));
  EXPECT_THAT(indices(reference.plan({.depth = Depth::Brief})), ElementsAre(0, 7));
  EXPECT_THAT(indices(reference.plan({.count = 1})), ElementsAre(0, 1));
  reference.summary.can_vary = false;
  reference.summary.draws_integers = true;
  EXPECT_THAT(indices(reference.plan({.count = 13})), ElementsAre(0, 1, 11, 12));
}

TEST(Trials, AVariationOutsideTheDomainIsSkippedWithANote) {
  FakeReference reference;
  reference.gives_nan = Variation::Scale;
  reference.failures[Variation::Sorted] = {.type = "ValueError", .frames = {{"/w/task.py", 4}}};
  const TrialPlan plan = reference.plan();
  EXPECT_THAT(indices(plan), ElementsAre(0, 1, 3, 4, 5, 6, 7, 7, 8, 9));
  EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("skipped negated inputs"), HasSubstr("failed on line 4: ValueError")));
}

TEST(Trials, AnAccidentOrALimitNeverSkipsAVariation) {
  FakeReference reference;
  reference.failures[Variation::Fill] = {.kind = Failure::Kind::Crash, .accident = true};
  EXPECT_TRUE(reference.plan().problem.value_or(Finding()).accident);
  reference.failures[Variation::Fill] = {.kind = Failure::Kind::Memory};
  EXPECT_EQ(problem_of(reference.plan()), Reason::TaskTooLarge);
}

TEST(Trials, ATaskThatCannotTestACandidateIsRefused) {
  FakeReference fails;
  fails.failures[Variation::Own] = {.type = "ValueError"};
  EXPECT_EQ(problem_of(fails.plan()), Reason::TaskError);
  FakeReference constant;
  constant.summary.contrast = std::vector<Distance>{{.ratio = 1e-4, .count = 100, .error_rms = 1e-4}};
  EXPECT_EQ(problem_of(constant.plan()), Reason::ConstantOutput);
  FakeReference random;
  random.moves[Rerun::Same] = {.beyond = 1};
  EXPECT_EQ(problem_of(random.plan()), Reason::NotRepeatable);
  FakeReference chaotic;
  chaotic.moves[Rerun::Rounded] = {.ratio = 1, .beyond = 50, .count = 100, .error_rms = 1};
  EXPECT_EQ(problem_of(chaotic.plan()), Reason::IllConditioned);
}

TEST(Trials, Tf32IsAllowedForUnlessItLeavesNoPreciseTrials) {
  FakeReference reference;
  reference.moves[Rerun::RoundedTf32] = {.ratio = 0.02, .count = 100};
  EXPECT_DOUBLE_EQ(reference.plan({.has_products = true}).trials.at(0).allowances(0).at(0).ratio, 0.05);
  EXPECT_DOUBLE_EQ(reference.plan().trials.at(0).allowances(0).at(0).ratio, 0.01);
  reference.moves[Rerun::RoundedTf32].ratio = 0.5;
  const TrialPlan plan = reference.plan({.has_products = true});
  EXPECT_DOUBLE_EQ(plan.trials.at(0).allowances(0).at(0).ratio, 0.01);
  EXPECT_THAT(plan.notes, ElementsAre(HasSubstr("TF32")));
}

TEST(Trials, In16BitsTheMeanIsSmallerAndMayBeRounded) {
  FakeReference reference;
  reference.summary.roundoff = 0x1p-8;
  const TrialPlan plan = reference.plan();
  const Trial& shifted = plan.trials.at(9);
  EXPECT_EQ(shifted.size, 3);
  EXPECT_DOUBLE_EQ(plan.trials[0].allowances(0).at(0).ratio, 0.01 + 3 * 0x1p-8);
  EXPECT_DOUBLE_EQ(shifted.allowances(0).at(0).ratio, 0.01 + (3 + 16 * 3) * 0x1p-8);
}

TEST(Trials, EachRankGetsItsOwnOutputs) {
  FakeReference reference;
  TrialSummary second = reference.summary;
  second.outputs[0].node.shape = Shape{7};
  second.outputs[0].rms = 5;
  reference.summary.add(second, 1);
  const Trial trial = reference.plan().trials.at(0);
  EXPECT_THAT(trial.output_sizes(0), ElementsAre(100));
  EXPECT_THAT(trial.output_sizes(1), ElementsAre(7));
  EXPECT_THAT(trial.scales(1), ElementsAre(5));
}

}  // namespace
}  // namespace kettlecorn
