#include "judge/comparison.hpp"

#include <gmock/gmock.h>

#include "judge/call_report.hpp"

namespace kettlecorn {
namespace {

using testing::HasSubstr;

const OutputNode kTensor{"output", "a tensor", Shape{4, 10}, "float32", "cuda"};

Finding or_pass(const MaybeFinding& finding) { return finding.value_or(Finding{Reason::Passed, ""}); }

Finding compare_changed(void (*change)(OutputNode&)) {
  OutputNode got = kTensor;
  change(got);
  return or_pass(compare_structure({got}, {kTensor}));
}

Finding compare(const Distance& distance, const OutputNode& node = kTensor) {
  const Allowance allowance{.scale = 1, .ratio = 0.1, .error_rms = 0.05, .member = 0.2, .contrast_limit = 0.02};
  return or_pass(compare_values(node, distance, allowance, "signed inputs"));
}

TEST(Comparison, EachDifferenceInStructureHasItsReason) {
  EXPECT_EQ(compare_changed([](OutputNode&) {}).reason, Reason::Passed);
  EXPECT_EQ(compare_changed([](OutputNode& node) { node.kind = "a tuple of 1"; }).reason, Reason::Structure);
  EXPECT_EQ(compare_changed([](OutputNode& node) { node.dtype = "float16"; }).reason, Reason::Dtype);
  EXPECT_EQ(compare_changed([](OutputNode& node) { node.device = "cpu"; }).reason, Reason::OutputDevice);
  EXPECT_EQ(compare_changed([](OutputNode& node) { node.is_subclass = true; }).reason, Reason::TensorSubclass);
  EXPECT_EQ(compare_changed([](OutputNode& node) { node.shape = Shape{40}; }).message,
            "output has shape [40], and the reference's has [4, 10]");
  EXPECT_EQ(or_pass(compare_structure({kTensor}, {kTensor, kTensor})).reason, Reason::Structure);
}

TEST(Comparison, AnOutputThatTheReferenceLeavesOnTheCpuMayBeAnywhere) {
  OutputNode on_cpu = kTensor;
  on_cpu.device = "cpu";
  EXPECT_FALSE(compare_structure({kTensor}, {on_cpu}));
}

TEST(Comparison, NamesTheTrialAndTheWorstElement) {
  EXPECT_EQ(compare({.ratio = 0.09, .count = 40, .error_rms = 0.01}).reason, Reason::Passed);
  EXPECT_EQ(compare({.ratio = 1, .index = 23, .got = 3, .want = 1, .beyond = 2, .count = 40}).message,
            "on signed inputs, output[2, 3] is 3 and should be 1 (2 of 40 elements are off)");
}

TEST(Comparison, SaysWhichTestFailed) {
  EXPECT_EQ(compare({.ratio = INFINITY, .got = NAN, .poison = true}).reason, Reason::Uninitialised);
  EXPECT_THAT(compare({.ratio = INFINITY, .got = INFINITY, .want = 1}).message, HasSubstr("look for an overflow"));
  EXPECT_THAT(compare({.count = 40, .error_rms = 0.06}).message, HasSubstr("As a whole it is off by 6%"));
  EXPECT_THAT(compare({.member = {1, 1, 0.001, {2, -1}}}).message, HasSubstr("output[2, :] is off by 100%"));
  EXPECT_EQ(compare({.count = 40, .error_rms = 0.03}).reason, Reason::Insensitive);
  OutputNode input = kTensor;
  input.is_input = true;
  EXPECT_THAT(compare({.ratio = 1}, input).message, HasSubstr("The reference writes to this input"));
}

TEST(Comparison, ACallMayChangeOnlyTheInputsThatTheReferenceDoes) {
  const auto check = [](const CallReport& report) { return or_pass(check_side_effects(report, {1}, "forward")); };
  EXPECT_EQ(check({.changed_inputs = {1}}).reason, Reason::Passed);
  EXPECT_EQ(check({.changed_inputs = {1, 2}}).reason, Reason::InputChanged);
  EXPECT_EQ(check({.threads = 1}).reason, Reason::BackgroundThread);
  EXPECT_EQ(check({.replaced = {"time.time"}}).message, "it replaces `time.time`");
  EXPECT_EQ(check({.stray_writes = {{"input 0", "after", 4}}}).message,
            "a kernel wrote to 4 bytes after input 0: check its masks");
}

}  // namespace
}  // namespace kettlecorn
