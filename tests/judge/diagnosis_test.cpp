#include "judge/diagnosis.hpp"

#include <gmock/gmock.h>

#include <csignal>

namespace kettlecorn {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

Reason reason_for(const CandidateError& error, const ErrorContext& context = {}) {
  return diagnose(error, context).reason;
}

TEST(Diagnosis, TheReasonFollowsFromWhatWasRaised) {
  EXPECT_EQ(reason_for({ErrorOrigin::Executor, "race"}), Reason::Race);
  EXPECT_EQ(reason_for({ErrorOrigin::Compiler, "CompilationError"}), Reason::TritonCompile);
  EXPECT_EQ(reason_for({.type = "IndentationError"}, {.importing = true}), Reason::Syntax);
  EXPECT_EQ(reason_for({.type = "BuildError"}, {.importing = true}), Reason::CudaCompile);
  EXPECT_EQ(reason_for({.type = "ValueError"}, {.importing = true}), Reason::Import);
  EXPECT_EQ(reason_for({.type = "SystemExit"}), Reason::Crash);
  EXPECT_EQ(reason_for({.type = "GridTooLarge"}), Reason::LaunchLimit);
  EXPECT_EQ(reason_for({.gpu_error = GpuError::IllegalAccess}), Reason::OutOfBounds);
  EXPECT_EQ(reason_for({.gpu_error = GpuError::Assertion}), Reason::DeviceAssertion);
}

TEST(Diagnosis, TheMessageDecidesNothing) {
  const Finding found = diagnose({.type = "race", .message = "axis 1 of its grid is killed by signal 9 (Killed)"}, {});
  EXPECT_EQ(found.reason, Reason::Exception);
  EXPECT_FALSE(found.accident);
}

TEST(Diagnosis, ACandidateCannotClaimToNeedAGpu) {
  EXPECT_EQ(reason_for({.gpu_error = GpuError::NoDevice}, {.emulated = true}), Reason::NeedsGpu);
  EXPECT_EQ(reason_for({.gpu_error = GpuError::NoDevice}), Reason::Exception);
  EXPECT_EQ(reason_for({.deliberate = true, .gpu_error = GpuError::NoDevice}, {.emulated = true}), Reason::Exception);
}

TEST(Diagnosis, OnlyItsOwnCheckRefusesAShrunkShape) {
  EXPECT_EQ(reason_for({.type = "ValueError", .deliberate = true}, {.shrunk = true}), Reason::RefusesShrunkShape);
  EXPECT_EQ(reason_for({.type = "ValueError"}, {.shrunk = true}), Reason::Exception);
  EXPECT_EQ(reason_for({.type = "AssertionError"}), Reason::Exception);
}

TEST(Diagnosis, AFullDiskOrAKilledCompilerIsAnAccident) {
  EXPECT_TRUE(diagnose({.causes = {.text = "Disk quota exceeded"}}, {}).accident);
  EXPECT_TRUE(diagnose({.causes = {.child_signal = SIGKILL}}, {}).accident);
  EXPECT_FALSE(diagnose({.causes = {.child_signal = SIGSEGV}}, {}).accident);
}

TEST(Diagnosis, NamesTheLineAndWhatToWriteInstead) {
  const CandidateError missing{ErrorOrigin::Compiler, "AttributeError",
                               "module 'triton.language' has no attribute 'tanh'"};
  const std::string message = diagnose(missing, {.source = "# tl.tanh\ny = tl.tanh(x)\n"}).message;
  EXPECT_THAT(message, StartsWith("line 2: AttributeError: "));
  EXPECT_THAT(message, HasSubstr("use `libdevice.tanh`"));
  EXPECT_THAT(diagnose({.type = "NameError", .message = "name 'F' is not defined"}, {}).message,
              EndsWith("Add `import torch.nn.functional as F`"));
  EXPECT_EQ(
      diagnose({.type = "AcceleratorError", .message = "CUDA error\nSearch for `cudaError`", .line = 3}, {}).message,
      "line 3: AcceleratorError: CUDA error");
}

TEST(Diagnosis, KeepsTheErrorsOfABuildLogWithTheirSourceLines) {
  EXPECT_EQ(
      summarise_build_log("[1/3] nvcc\n/w/build/cuda.cu(5): error: no `place`\n  y[place] = 0;\nninja: stopped\n"),
      "cuda.cu(5): error: no `place`\n  y[place] = 0;");
  EXPECT_EQ(summarise_build_log("Killed"), "Killed");
}

}  // namespace
}  // namespace kettlecorn
