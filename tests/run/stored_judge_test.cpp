#include "run/stored_judge.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "judge/warm_candidate.hpp"
#include "run/run.hpp"

namespace kettlecorn {
namespace {

std::string model(std::string_view name, std::string_view result) {
  return fmt::format("import torch\nclass {}(torch.nn.Module):\n    def forward(self, x):\n        return {}\n", name,
                     result);
}

Task task_for(std::string_view result) {
  const char* inputs = "def get_inputs():\n    return [torch.rand(64, 50)]\ndef get_init_inputs():\n    return []\n";
  return {{"task"}, model("Model", result) + inputs, "Model"};
}

TEST(StoredJudge, AtANewShapeRoundingIsStillAllowedForAndFaultsAreNot) {
  kettlecorn::Run run(
      {.workers = WorkerSettings::from_environment(), .judge = {.device = Device::Cpu, .rules = Rules::None}});
  const Candidate doubling = {"doubling", model("ModelNew", "x + x")};
  const auto at_new_shape = [&](const Task& task) {
    WarmCandidate warm;
    return run.judge().judge_at_new_shape(task, doubling, Precision::Fp32, warm);
  };
  const Task rounded = task_for("(2 * x + 1e6) - 1e6");
  const std::pair<Task, Status> cases[] = {{task_for("2 * x"), Status::Correct},
                                           {rounded, Status::Correct},
                                           {task_for("2.1 * x"), Status::Wrong},
                                           {task_for("x.missing()"), Status::BadTask}};
  for (const bool again : {false, true}) {
    for (const auto& [task, status] : cases) {
      const StoredVerdict stored = at_new_shape(task);
      EXPECT_EQ(stored.verdict.status, status) << task.source() << stored.verdict.message;
      EXPECT_EQ(stored.reused, again) << task.source();
    }
  }
}

}  // namespace
}  // namespace kettlecorn
