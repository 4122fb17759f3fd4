#include <gtest/gtest.h>

#include "spec/candidate.hpp"
#include "spec/workload.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

constexpr const char* kModule = "class Gate(nn.Module): ...\nclass Net(nn.Module): ...\ndef get_init_inputs(): ...\n";

TEST(Task, GuessesItsClassUnlessOneIsGivenAndIsParsedAgainWithNewText) {
  EXPECT_EQ(Task({}, kModule).entry_point(), "Net");
  const Task given({"level1/2_Gate", 1, 2}, kModule, "Gate");
  EXPECT_EQ(given.entry_point(), "Gate");
  EXPECT_NE(given.digest(), Task({}, kModule).digest());

  const Task ranks = given.with_source("class Expert(nn.Module): ...\ndef solution(x): return x.cuda()\n");
  EXPECT_EQ(ranks.kind(), ReferenceKind::RankFunction);
  EXPECT_EQ(ranks.entry_point(), "");
  EXPECT_EQ(ranks.problem, 2);
  EXPECT_TRUE(ranks.device_use().names_cuda && !given.device_use().names_cuda);
}

TEST(DeviceUse, TellsAGpuThatIsPickedFromCudaInGeneral) {
  const auto names_gpu = [](const char* source) { return Task({}, source).device_use().names_gpu; };
  for (const char* source : {"f'cuda:{rank}'", "torch.device('cuda' , rank)", "torch.device(\"cuda\",\n  0)",
                             "torch.cuda.set_device(r)", "x.cuda(1)", "zeros(3, device = local_rank)"}) {
    EXPECT_TRUE(names_gpu(source)) << source;
  }
  for (const char* source : {"x.cuda()", "x.to('cuda')", "zeros(3, device=x.device), rank", "device == rank", "cuda("})
    EXPECT_FALSE(names_gpu(source)) << source;
}

TEST(Task, MayBeAFunction) {
  const auto function_of = [](const std::string& code, const char* stem = "") {
    const Task task = Task({}, code + "def get_inputs():\n    return [draw()]\n").guessing_from(stem);
    return task.is_function() ? task.entry_point() : "none";
  };
  const std::string two = "def norm(x):\n    return helper(x)\ndef helper(x):\n    return x\n";
  EXPECT_EQ(function_of(two + "def draw():\n    return 1\ndef main():\n    norm(1)\n"), "norm");
  EXPECT_EQ(function_of(two, "3_helper"), "helper");
  EXPECT_EQ(function_of("def run(x): ...\n" + two), "run");
  EXPECT_EQ(function_of("class Fn(torch.autograd.Function):\n    pass\n" + two), "norm");
  EXPECT_EQ(function_of("class Net(nn.Module):\n    pass\n" + two), "none");
  EXPECT_EQ(function_of("def get_init_inputs(): ...\n" + two), "none");
  EXPECT_EQ(function_of("def draw(): ...\n"), "none");
}

TEST(Candidate, HasTheLanguagesThatItImports) {
  using Languages = std::vector<const Language*>;
  EXPECT_EQ(Candidate("", "from triton.experimental import gluon").languages(), (Languages{&kTriton, &kGluon}));
  EXPECT_EQ(Candidate("", "def f():\n    import cutlass.cute as cute\n").languages(), Languages{&kCuteDsl});
  EXPECT_EQ(Candidate("", "import helions\ns = 'import tilelang'\n# import helion").languages(), Languages());
}

TEST(Candidate, IsKnownByAllItsFiles) {
  const Candidate alone("", "import triton\nimport helper\n# def get_inputs():\n");
  EXPECT_EQ(alone.languages(), std::vector{&kTriton});
  EXPECT_FALSE(alone.device_use().uses_streams || alone.defines_inputs());

  const Candidate whole("", alone.source(),
                        {{"helper.py", "from torch.utils import cpp_extension\ns = 'getCurrentCUDAStream'"}});
  EXPECT_EQ(whole.languages(), (std::vector{&kTriton, &kCuda}));
  EXPECT_TRUE(whole.device_use().uses_streams);
  EXPECT_NE(whole.digest(), alone.digest());
  EXPECT_TRUE(Candidate("", "def get_inputs(): ...").defines_inputs());
}

TEST(Workload, KeepsAListOfOneApartFromANumber) {
  const Workload workload = {{{"batch_size", {2}}, {"shape", {64}, true}, {"kernel", {3, 5}, true}}};
  EXPECT_EQ(workload.describe(), "batch_size = 2, shape = [64], kernel = [3, 5]");
  EXPECT_EQ(dump_json(workload), R"({"batch_size":2,"shape":[64],"kernel":[3,5]})");
}

}  // namespace
}  // namespace kettlecorn
