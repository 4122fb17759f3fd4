#include "inductor/compiler.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "syntax/shared_parser.hpp"

namespace kettlecorn {
namespace {

using inductor::Generality;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

Compiler& shared_compiler() {
  static Compiler compiler(WorkerSettings::from_environment(), shared_parser());
  return compiler;
}

Task task_that_returns(std::string_view expression, std::string_view layer = "None") {
  constexpr std::string_view kSource = R"(import numpy, os, random, time
import torch
from torch import nn

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = {}

    def forward(self, x):
        return {}

def get_init_inputs(): return []
def get_inputs(): return [torch.randn(5, 7)]
)";
  return {{"task"}, fmt::format(kSource, layer, expression)};
}

TEST(Compiler, WritesTheSameTextEveryTime) {
  const Task task = task_that_returns("self.layer(x).softmax(1) + x.sum()", "nn.Linear(7, 9)");
  const auto first = std::get<Compiled>(shared_compiler().compile(task, 120, Generality::AnySize));
  Compiler other(WorkerSettings::from_environment(), shared_parser());
  const auto second = std::get<Compiled>(other.compile(task, 120, Generality::AnySize));
  EXPECT_EQ(first.second_task, second.second_task);
  EXPECT_EQ(first.triton_code, second.triton_code);
  EXPECT_EQ(first.original_triton_code, second.original_triton_code);
  EXPECT_THAT(first.original_triton_code, HasSubstr("async_compile.triton("));
  EXPECT_THAT(first.original_triton_code, Not(HasSubstr("torchinductor_")));
  EXPECT_THAT(first.ops, ElementsAre("aten._softmax", "aten.add", "aten.addmm", "aten.sum"));
}

TEST(Compiler, VariesEverySizeThatItLeavesFree) {
  using enum Generality;
  struct Case {
    std::string_view expression;
    Generality most, reached;
    std::string_view second_shapes;
  };
  const std::vector<Case> cases = {
      {"x + 1", AnySize, AnySize, "[(6, 4)]"},
      {"x + 1", AnyBatch, AnyBatch, "[(6, 7)]"},
      {"x + 1", Fixed, Fixed, ""},
      {"x * len(x)", AnySize, AnySize, "[(5, 4)]"},
      {"x + 1 if x.shape[1] > 5 else x", AnySize, AnySize, "[(6, 10)]"},
      {"x.sort(1).values", AnySize, AnySize, "[(6, 7)]"},
      {"x + 1, x.shape[1]", AnySize, AnyBatch, "[(6, 7)]"},
      {"sum(nn.functional.max_pool1d(x, 2) for _ in range(11))", AnySize, AnyBatch, "[(6, 7)]"},
      {"x + sum(x.shape[1] != 100 + 2 * n and 1 for n in range(40))", AnySize, AnyBatch, "[(6, 7)]"},
      {"x.view(35) + 1", AnySize, Fixed, ""},
      {"self.layer.weight + 1", AnySize, Fixed, ""},
      {"self.layer.weight + x.shape[0]", AnySize, AnySize, "[(6, 4)]"},
      {"x + 1, x.shape", AnySize, Fixed, ""},
  };
  for (const auto& [expression, most, reached, second_shapes] : cases) {
    const Task task = task_that_returns(expression, "nn.Linear(2, 2)");
    const auto pair = std::get<Compiled>(shared_compiler().compile(task, 120, most));
    EXPECT_EQ(pair.generality, reached) << expression;
    EXPECT_EQ(pair.second_task.empty(), reached == Fixed) << expression;
    EXPECT_THAT(pair.second_task, HasSubstr(second_shapes)) << expression;
  }
}

TEST(Compiler, TellsAFreeBatchFromOtherVariableSizes) {
  const std::vector<std::pair<std::string_view, bool>> cases = {
      {"x + 1", true}, {"x * len(x)", false}, {"x + 1 if 5 <= x.shape[0] <= 6 else x", false}};
  for (const auto& [expression, variable_batch] : cases) {
    const auto pair =
        std::get<Compiled>(shared_compiler().compile(task_that_returns(expression), 120, Generality::AnySize));
    EXPECT_EQ(pair.generality, Generality::AnySize) << expression;
    EXPECT_EQ(pair.variable_batch, variable_batch) << expression;
  }
}

TEST(Compiler, TakesWeightsThatNumpyDrew) {
  const Task task = task_that_returns("x * self.layer", "nn.Parameter(torch.tensor(numpy.random.rand(7)))");
  EXPECT_TRUE(std::holds_alternative<Compiled>(shared_compiler().compile(task, 120)));
}

TEST(Compiler, AdmitsABatchOfOneWhereNoConditionForbidsIt) {
  using enum inductor::LeastBatch;
  struct Case {
    std::string_view expression;
    inductor::LeastBatch least;
    std::string_view condition, single_shapes;
  };
  const std::vector<Case> cases = {
      {"x + 1", One, "x.shape[0] >= 1", "[(1, 7)]"},
      {"x + 1", Two, "x.shape[0] >= 2", ""},
      {"x + 1 if x.shape[0] > 2 else x", One, "x.shape[0] >= 3", ""},
      {"x + 1 if x.shape[0] % 5 == 0 else x", One, "x.shape[0] >= 2", ""},
      {"x - 1 if x.shape[0] == 1 else x + 1", One, "x.shape[0] >= 2", ""},
      {"x + 1 if x.shape[0] - 1 else x - 1", One, "x.shape[0] >= 2", ""},
      {"x + 1 if x.numel() > 3 else x - 1", One, "x.shape[0] >= 2", ""},
      {"x + 1 if x.shape[0] > 0 and x.shape[1] != 1 else x", One, "x.shape[0] >= 1", "[(1, 7)]"},
      {"x * len(x)", One, "x.shape[1] >= 2", ""},
  };
  for (const auto& [expression, least, condition, single_shapes] : cases) {
    const auto pair =
        std::get<Compiled>(shared_compiler().compile(task_that_returns(expression), 120, Generality::AnySize, least));
    EXPECT_THAT(pair.triton_code, HasSubstr(condition)) << expression;
    EXPECT_THAT(pair.triton_code, Not(HasSubstr("x.shape[1] >= 1"))) << expression;
    EXPECT_EQ(pair.single_task.empty(), single_shapes.empty()) << expression;
    EXPECT_THAT(pair.single_task, HasSubstr(single_shapes)) << expression;
  }
}

TEST(Compiler, TellsApartParametersThatWereMadeFromOneTensor) {
  const Task task = task_that_returns("x * self.layer[0] + self.layer[1]",
                                      "nn.ParameterList(map(nn.Parameter, [torch.randn(7)] * 2))");
  EXPECT_THAT(std::get<Compiled>(shared_compiler().compile(task, 120, Generality::Fixed)).triton_code,
              HasSubstr("call([x, self.layer[0], self.layer[1]])"));
}

TEST(Compiler, RefusesTheDrawsOfAnInheritedConstructorButNotThoseThatItSeeds) {
  std::string inherits = task_that_returns("x * self.layer", "random.randint(2, 9)").source();
  inherits += "class Model(Model): pass\n";
  inherits.replace(inherits.find("Model"), 5, "Base");
  inherits.replace(inherits.rfind("Model"), 5, "Base");
  EXPECT_EQ(std::get<Drop>(shared_compiler().compile({{"task"}, inherits}, 120)).reason, DropReason::Random);
  const Task seeds = task_that_returns("x * self.layer", "random.seed(3) or random.randint(2, 9)");
  EXPECT_TRUE(std::holds_alternative<Compiled>(shared_compiler().compile(seeds, 120, Generality::Fixed)));
}

TEST(Compiler, NamesTheReasonForEveryFailure) {
  struct Case {
    Task task;
    DropReason reason;
    std::string_view message;
  };
  using enum DropReason;
  const std::vector<Case> cases = {
      {task_that_returns("x +"), TraceFailed, "line 11"},
      {task_that_returns("x.view(3)"), TraceFailed, "RuntimeError"},
      {task_that_returns("self.layer(x)", "nn.LazyLinear(3)"), TraceFailed, "layer.weight"},
      {task_that_returns("setattr(self, 'layer', self.layer + x) or self.layer", "torch.ones(7)"), TraceFailed,
       "reads `layer`, and replaces it"},
      {task_that_returns("x[x > 0]"), DataDependent, "aten.index"},
      {task_that_returns("x * 2 if self.layer.bias.sum() > 0 else -x", "nn.Linear(2, 2)"), DataDependent, "scalar"},
      {task_that_returns("x * random.random()"), Random, "Python's"},
      {task_that_returns("-x if self.layer else x + 1", "random.random() < 0.1"), Random, "the constructor draws"},
      {task_that_returns("x + self.layer", "int(numpy.random.choice(2))"), Random, "the constructor draws"},
      {task_that_returns("x + torch.randn(7)"), Random, "without a device"},
      {task_that_returns("nn.functional.dropout(x)"), Random, "bernoulli"},
      {task_that_returns("self.layer(x).view(-1)", "nn.Dropout()"), NoKernel, "already exist"},
      {task_that_returns("x.shape[0]"), NoKernel, "no tensor"},
      {task_that_returns("torch.linalg.qr(x)"), NoKernel, "aten.linalg_qr"},
      {task_that_returns("x + 1, range(3)"), EmitFailed, "returns a range"},
      {task_that_returns("x.sum() * torch.tensor(list(range(5000)))"), EmitFailed, "5000 elements"},
      {task_that_returns("x + 1", "torch._C.Generator()"), EmitFailed, "torch._C"},
      {task_that_returns("os.abort()"), Crash, "while compiling"},
  };
  for (const auto& [task, reason, message] : cases) {
    const Outcome<Compiled> outcome = shared_compiler().compile(task, 120);
    ASSERT_TRUE(std::holds_alternative<Drop>(outcome)) << task.source();
    EXPECT_EQ(std::get<Drop>(outcome).reason, reason) << task.source();
    EXPECT_THAT(std::get<Drop>(outcome).message, HasSubstr(message));
  }
  EXPECT_EQ(std::get<Drop>(shared_compiler().compile(task_that_returns("time.sleep(600)"), 0.5)).reason, Timeout);
}

}  // namespace
}  // namespace kettlecorn
