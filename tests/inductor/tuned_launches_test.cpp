// Runs on the CPU what `build --tune` would measure on a GPU.

#include <gmock/gmock.h>

#include "inductor/compiler.hpp"
#include "judge/judge.hpp"
#include "judge/warm_candidate.hpp"
#include "syntax/shared_parser.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

// A product, a looped and a persistent reduction, and a transposing copy, at sizes that no block divides.
constexpr const char* kSource = R"(import torch

class Model(torch.nn.Module):
    def forward(self, x, y):
        return (x @ x.T).softmax(1), y.sum(1), y.T.contiguous() + 1

def get_init_inputs(): return []
def get_inputs(): return [torch.rand(70, 67), torch.rand(9, 2100)]
)";

TEST(TunedLaunches, EachIsRightAtBothShapesAndAWorkerThatIsKeptHidesNothing) {
  const Task task = {{"task"}, kSource, "Model"};
  Judge judge(WorkerSettings::from_environment(), {.device = Device::Cpu, .rules = Rules::Strict, .shrink = false});
  Compiler compiler(WorkerSettings::from_environment(), shared_parser());
  std::vector<std::string> variants;
  const auto measure = [&](const std::vector<std::string>& candidates) {
    variants = candidates;
    std::vector<KernelTimes> times(candidates.size(), {{"matmul_kernel_0", 2}});
    times.at(2)["matmul_kernel_0"] = 1;
    return times;
  };
  const auto tuned = std::get<Compiled>(
      compiler.compile(task, 300, inductor::Generality::AnyBatch, inductor::LeastBatch::Two, measure));
  ASSERT_EQ(variants.size(), kMostLaunches);
  EXPECT_THAT(variants.front(), testing::ContainsRegex("BLOCK_M=64,\\s+BLOCK_N=64"));
  EXPECT_THAT(tuned.triton_code, testing::ContainsRegex("BLOCK_M=32,\\s+BLOCK_N=32"));

  const Task second = {{"second"}, tuned.second_task, "Model"};
  WarmCandidate warm;
  for (const std::string& variant : variants) {
    for (const Task& shaped : {task, second}) {
      const Verdict verdict = judge.judge(shaped, {"variant", variant}, {.warm = &warm});
      EXPECT_EQ(verdict.status, Status::Correct) << verdict.message << variant;
      EXPECT_TRUE(warm.runner);
    }
  }
  const Task other = {{"other"}, replace_all(kSource, "+ 1", "+ 2"), "Model"};
  EXPECT_EQ(judge.judge(other, {"variant", variants.back()}, {.warm = &warm}).status, Status::Wrong);
  EXPECT_FALSE(warm.runner);
}

}  // namespace
}  // namespace kettlecorn
