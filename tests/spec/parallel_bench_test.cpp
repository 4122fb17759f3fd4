#include <gtest/gtest.h>

#include "spec/formats/solution_names.hpp"
#include "spec/task_set.hpp"
#include "util/files.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr const char* kReference = "\xEF\xBB\xBFimport torch\r\n\r\ndef solution(x):\r\n    return x";

bool is_multi_rank(const char* source) { return Task({}, source).is_multi_rank(); }

TEST(MultiRankTask, IsKnownByItsFunctions) {
  EXPECT_TRUE(is_multi_rank("def solution(x): ...\ndef get_inputs(rank, world_size): ..."));
  EXPECT_TRUE(is_multi_rank("class Expert(nn.Module): ...\nsolution = run\ndef get_inputs(rank, world_size): ..."));
  EXPECT_FALSE(is_multi_rank("def solution(x): ...\nclass Model(nn.Module): ...\ndef get_init_inputs(): ..."));
  EXPECT_FALSE(is_multi_rank("def solutions(x): ...\ndef get_inputs(): ..."));
}

TEST(ParallelBench, ACheckoutItsFolderAndItsFilesGiveTheSameTasks) {
  const TempDir root;
  write_file(root.path() / "reference/12_gather.py", kReference);
  write_file(root.path() / "reference/3_sum.py", kReference);
  write_file(root.path() / "utils/input_output_tensors.py", "one");
  const std::vector<Task> tasks = load_task_set(root.path(), {});
  ASSERT_EQ(tasks.size(), 2);
  EXPECT_EQ(tasks[1].name, "12_gather");
  EXPECT_EQ(tasks[1].problem, 12);
  EXPECT_TRUE(contains(tasks[1].source(), "create_input_tensor(rank, world_size, 12,"));
  for (const char* path : {"reference", "reference/12_gather.py"}) {
    const Task same = load_task_set(root.path() / path, {}).back();
    EXPECT_EQ(same.digest(), tasks[1].digest()) << path;
  }
  write_file(root.path() / "utils/input_output_tensors.py", "another");
  EXPECT_NE(read_task_file(root.path() / "reference/12_gather.py").digest(), tasks[1].digest());
}

TEST(ParallelBench, ATaskShowsHowItsOwnInputsAreMadeAndNoOthers) {
  const TempDir root;
  write_file(root.path() / "utils/input_output_tensors.py", R"(LIMIT = 64

def _rows(n):
    return min(n, LIMIT)

def _unrelated():
    return 0

def create_input_tensor(
    rank, world_size, problem_id, base_shape,
):
    """Words that
    say little."""
    M, N = base_shape
    # 1 and 12: ones
    if problem_id in [1, 12]:
        return (torch.ones(M, N, _unrelated()),)
    elif problem_id == 2:  # not 1
        if rank == 1:
            return (torch.rand(_rows(M)),)

        return (torch.rand(N),)
    return (torch.zeros(base_shape),)
)");
  for (const char* name : {"1_a.py", "2_b.py", "3_c.py"}) write_file(root.path() / "reference" / name, kReference);
  const std::vector<Task> tasks = load_task_set(root.path(), {});
  const auto shown = [&](size_t i) {
    std::string words;
    for (const char* word : {"M, N =", "little", "ones(", "def _unrelated", "rand(N)", "def _rows", "64", "zeros("}) {
      words += contains(tasks.at(i).source(), word) ? word + std::string("|") : "";
    }
    return words;
  };
  EXPECT_EQ(shown(0), "M, N =|ones(|def _unrelated|");
  EXPECT_EQ(shown(1), "M, N =|rand(N)|def _rows|64|");
  EXPECT_EQ(shown(2), "M, N =|zeros(|");
}

TEST(ParallelBench, SolutionsFollowProblemsThatWereRenumberedOrRenamed) {
  std::vector<Task> tasks;
  for (const char* name : {"1_gather_gemm", "2_gemm_gather", "3_ring", "4_ring_tp", "5_shard_step"}) {
    tasks.push_back({{name, 0, std::ssize(tasks) + 1}, kReference});
  }
  const std::vector<std::string> files = {"1_gemm_gather_cuda.py",        "2_gemm_scatter_triton.py", "4_ring_cuda.py",
                                          "5_ring_tp_parallelkittens.py", "5_shard_adam_fused.py",    "helpers.py"};
  const std::vector<std::optional<size_t>> expected = {0, 1, 2, 3, std::nullopt, std::nullopt};
  EXPECT_EQ(match_solutions(files, tasks), expected);
}

}  // namespace
}  // namespace kettlecorn
