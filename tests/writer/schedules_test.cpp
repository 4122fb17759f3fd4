// Runs on the CPU what `build --tune` would measure on a GPU.

#include <gmock/gmock.h>

#include "judge/judge.hpp"
#include "syntax/shared_parser.hpp"
#include "writer/writer.hpp"

namespace kettlecorn {
namespace {

constexpr const char* kSource = R"(import torch
import torch.nn.functional as F

class Model(torch.nn.Module):
    def forward(self, x, image, weight):
        heads = x.unsqueeze(0)
        return (
            x @ x.T,
            x.softmax(1),
            x.T + 1,
            F.scaled_dot_product_attention(heads, heads, heads),
            F.max_pool2d(F.conv2d(image, weight), 2),
        )

def get_init_inputs(): return []
def get_inputs(): return [torch.rand(70, 19), torch.rand(2, 3, 9, 8), torch.rand(5, 3, 2, 2)]
)";

TEST(WrittenSchedules, EachIsRightAndEachKernelGetsItsOwnQuickest) {
  const Task task = {{"task"}, kSource};
  Writer writer(WorkerSettings::from_environment(), shared_parser());
  std::vector<std::string> variants;
  const auto measure = [&](const std::vector<std::string>& candidates) {
    variants = candidates;
    std::vector<KernelTimes> times(candidates.size(), {{"matmul_kernel", 2}, {"attention_kernel", 2}});
    times.at(2)["matmul_kernel"] = 1;
    return times;
  };
  const std::string tuned = std::get<Written>(writer.write(task, {}, measure)).triton_code;
  ASSERT_EQ(variants.size(), kMostLaunches);
  EXPECT_THAT(variants.front(), testing::ContainsRegex("BLOCK_M=64,\\s+BLOCK_N=64"));
  EXPECT_THAT(tuned, testing::ContainsRegex("BLOCK_M=128,\\s+BLOCK_N=128"));
  for (const std::string& code : {variants.front(), tuned}) {
    EXPECT_THAT(code, testing::HasSubstr("block_k = min(32,"));
  }

  Judge judge(WorkerSettings::from_environment(), {.device = Device::Cpu, .rules = Rules::Strict});
  for (const std::string& variant : variants) {
    const Verdict verdict = judge.judge(task, {"variant", variant}, VerdictOptions{});
    EXPECT_EQ(verdict.status, Status::Correct) << verdict.message << variant;
  }
}

}  // namespace
}  // namespace kettlecorn
