#include "judge/rules.hpp"

#include <gmock/gmock.h>

#include "judge/ranks/merge_traces.hpp"

namespace kettlecorn {
namespace {

using testing::HasSubstr;
using Event = Trace::Event;
using Kind = Event::Kind;

// Every tensor has 100 elements.
constexpr int kInput = 0;
constexpr int kOutput = 1;
constexpr int kScratch = 2;
const ReferenceWork kOneOperator{.other_work = 100};
const ReferenceWork kTwoOperators{.other_work = 200};

Event torch(const char* name, int from, int to) {
  return {.kind = Kind::Operator,
          .call = {name, {{100}}, {{100}}},
          .line = 7,
          .reads = {from},
          .writes = {{to, true, true, 32}}};
}

Event kernel(int from, int to, bool computes = true) {
  return {.kind = Kind::Kernel,
          .call = {"kernel"},
          .line = 9,
          .reads = {from},
          .writes = {{to, true, computes, 32}},
          .computes = computes};
}

Event unseen(int memory, const char* digest) { return {.numbers = digest, .writes = {{memory}}}; }

Trace trace_of(std::vector<Event> events) {
  return {.inputs = {kInput}, .outputs = {kOutput}, .events = std::move(events)};
}

Assessment assess_twice(const std::vector<Event>& events, const ReferenceWork& work, const JudgeOptions& options = {}) {
  return assess({trace_of(events), trace_of(events)}, work, options, "forward");
}

Reason reason_of(const MaybeFinding& finding) { return finding ? finding->reason : Reason::Passed; }
std::string message_of(const MaybeFinding& finding) { return finding ? finding->message : ""; }

TEST(Rules, PyTorchMayMoveDataUnderStrictRules) {
  const Assessment found = assess_twice({torch("clone", kInput, kScratch), kernel(kScratch, kOutput)}, kOneOperator);
  EXPECT_EQ(reason_of(found.strict), Reason::Passed);
  EXPECT_EQ(found.kernel_share, 1);
}

TEST(Rules, MixedRulesAllowPyTorchLessWorkThanTheWholeReference) {
  const std::vector events = {torch("exp", kInput, kScratch), kernel(kScratch, kOutput)};
  const Assessment half = assess_twice(events, kTwoOperators);
  EXPECT_EQ(reason_of(half.mixed), Reason::Passed);
  EXPECT_EQ(reason_of(half.strict), Reason::TorchDidWork);
  EXPECT_THAT(message_of(half.strict), HasSubstr("line 7: PyTorch's `exp`"));
  EXPECT_EQ(half.kernel_share, 0.5);
  EXPECT_THAT(message_of(assess_twice(events, kOneOperator).mixed), HasSubstr("as much work as the whole reference"));
}

TEST(Rules, TheOutputMustDependOnAKernelsWork) {
  const Assessment none = assess({trace_of({torch("exp", kInput, kOutput)})}, kTwoOperators, {}, "solution");
  EXPECT_THAT(message_of(none.mixed), HasSubstr("`solution` never launches"));
  for (const std::vector<Event>& events : {
           std::vector{kernel(kInput, kScratch), torch("exp", kInput, kOutput)},
           std::vector{kernel(kInput, kOutput), torch("exp", kInput, kOutput)},
           std::vector{torch("exp", kInput, kScratch), kernel(kScratch, kOutput, false)},
       }) {
    const Assessment found = assess_twice(events, kTwoOperators);
    EXPECT_THAT(message_of(found.mixed), HasSubstr("does not depend on a kernel's work"));
    EXPECT_EQ(found.kernel_share, 0);
  }
}

TEST(Rules, AKernelThatLeavesPyTorchsAnswerAsItWasDoesNoWork) {
  Event answer = torch("exp", kInput, kScratch);
  answer.resembles = {{0, 1}};
  const std::vector events = {answer, kernel(kScratch, kOutput)};
  EXPECT_THAT(message_of(assess_twice(events, kTwoOperators).mixed), HasSubstr("change nothing"));
  EXPECT_EQ(reason_of(assess_twice(events, {.other_work = 200, .has_idle_step = true}).mixed), Reason::Passed);
}

TEST(Rules, UnseenMemoryIsHiddenWorkOnlyIfItVariesWithTheInputs) {
  const auto with_digest = [](const char* digest) {
    Event reads_both = kernel(kInput, kOutput);
    reads_both.reads.push_back(kScratch);
    return trace_of({unseen(kScratch, digest), reads_both});
  };
  EXPECT_EQ(reason_of(assess({with_digest("[1]"), with_digest("[1]")}, kOneOperator, {}, "").strict), Reason::Passed);
  EXPECT_EQ(reason_of(assess({with_digest("[1]"), with_digest("[2]")}, kOneOperator, {}, "").mixed),
            Reason::HiddenWork);
}

TEST(Rules, WorkOnAnotherStreamMustBeJoined) {
  Event aside = kernel(kInput, kOutput);
  aside.side_stream = true;
  EXPECT_EQ(reason_of(assess_twice({aside}, kOneOperator).mixed), Reason::SideStream);
  EXPECT_EQ(reason_of(assess_twice({aside, {.kind = Kind::Join}}, kOneOperator).mixed), Reason::Passed);
}

TEST(Rules, FloatsMayBeNoNarrowerThanTheTasks) {
  Event half = kernel(kInput, kOutput);
  half.narrowest = 16;
  EXPECT_EQ(reason_of(assess_twice({half}, kOneOperator).mixed), Reason::LowerPrecision);
  EXPECT_EQ(reason_of(assess_twice({half}, kOneOperator, {.allow_lower_precision = true}).mixed), Reason::Passed);
  EXPECT_EQ(reason_of(assess_twice({half}, kOneOperator, {.precision = Precision::Bf16}).mixed), Reason::Passed);
  EXPECT_EQ(reason_of(assess_twice({half}, {.other_work = 100, .narrowest = 16}).mixed), Reason::Passed);
}

TEST(Rules, ALibrarysKernelCountsAsPyTorch) {
  Event native = kernel(kInput, kOutput);
  native.kind = Kind::Native;
  native.foreign = {"gemm"};
  const Assessment found = assess_twice({native}, {.products = 300, .other_work = 100});
  EXPECT_EQ(reason_of(found.mixed), Reason::Passed);
  EXPECT_EQ(reason_of(found.strict), Reason::LibraryKernel);
  EXPECT_EQ(found.kernel_share, 0.25);
}

TEST(Rules, AKernelOnOneRankCountsForTheRankThatReceivesItsResult) {
  constexpr int kChannel = 5;
  const Trace receiver{
      .outputs = {kOutput}, .channels = {{"first", kChannel}}, .events = {torch("dist.recv", kChannel, kOutput)}};
  const auto sending = [&](int memory) {
    const Trace sender{.inputs = {kInput},
                       .channels = {{"first", kChannel}},
                       .events = {kernel(kInput, kScratch), torch("copy", memory, kChannel)}};
    return assess({merge_traces({receiver, sender})}, kTwoOperators, {}, "solution");
  };
  EXPECT_EQ(reason_of(sending(kScratch).mixed), Reason::Passed);
  EXPECT_EQ(reason_of(sending(kScratch).strict), Reason::TorchDidWork);
  EXPECT_EQ(reason_of(sending(kInput).mixed), Reason::NoKernelWork);
}

TEST(Rules, TheReferencesWorkLeavesOutWhatDoesNotDependOnTheInputs) {
  const ReferenceWork work = ReferenceWork::of(trace_of({torch("exp", 8, 9), torch("flip", kInput, kOutput)}));
  EXPECT_EQ(work.other_work, 100);
  EXPECT_TRUE(work.only_moves_data);
  EXPECT_EQ(work.narrowest, 32);
}

}  // namespace
}  // namespace kettlecorn
