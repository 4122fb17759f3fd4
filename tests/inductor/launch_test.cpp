#include "inductor/launch.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <bit>

#include "inductor/python_text.hpp"

namespace kettlecorn::inductor {
namespace {

std::int64_t any_size(int most_bits = 24) {
  return *rc::gen::inRange<std::int64_t>(1, (std::int64_t{1} << *rc::gen::inRange(0, most_bits + 1)) + 1);
}

bool is_power_of_two(std::int64_t number) { return std::has_single_bit(static_cast<std::uint64_t>(number)); }

Launch choose_launch(const Problem& problem) { return launches_for(problem).front(); }

Launch any_launch(const Problem& problem) {
  const std::vector<Launch> launches = launches_for(problem);
  RC_ASSERT(launches.size() <= kMostLaunches);
  return launches.at(*rc::gen::inRange<std::size_t>(0, launches.size()));
}

TEST(Launch, BlocksNeverPassTheMasksThatInductorOmits) {
  EXPECT_TRUE(rc::check([] {
    using enum Problem::Kind;
    Problem problem{*rc::gen::element(Pointwise, LoopedReduction, PersistentReduction), {{"x", any_size()}}};
    problem.reduces_columns = *rc::gen::arbitrary<bool>();
    if (*rc::gen::arbitrary<bool>()) problem.sizes["y"] = any_size();
    if (problem.kind != Pointwise) problem.sizes["r0_"] = any_size(problem.kind == LoopedReduction ? 24 : 10);
    const Launch launch = any_launch(problem);
    RC_ASSERT(launch.blocks.size() == problem.sizes.size() - (problem.kind == PersistentReduction ? 1 : 0));
    std::int64_t elements = 1;
    for (const auto& [axis, block] : launch.blocks) {
      RC_ASSERT(is_power_of_two(block));
      RC_ASSERT(block < 2 * problem.sizes.at(axis) && block <= 1024);
      elements *= block;
    }
    RC_ASSERT(elements <= (launch == choose_launch(problem) ? 1024 : 4096));
    RC_ASSERT(is_power_of_two(launch.num_warps) && launch.num_warps <= 8);
  }));
}

TEST(Launch, AThreadGetsOneElementWhereThatIsAskedFor) {
  EXPECT_TRUE(rc::check([] {
    using enum Problem::Kind;
    Problem problem{*rc::gen::element(Pointwise, LoopedReduction, PersistentReduction), {{"x", any_size()}}};
    problem.one_element_a_thread = true;
    if (problem.kind != Pointwise) problem.sizes["r0_"] = any_size(problem.kind == LoopedReduction ? 24 : 10);
    const Launch launch = any_launch(problem);
    std::int64_t elements = problem.kind == PersistentReduction ? problem.sizes.at("r0_") : 1;
    for (const auto& [axis, block] : launch.blocks) elements *= block;
    RC_ASSERT(elements <= std::int64_t{32} * launch.num_warps);
    RC_ASSERT(is_power_of_two(launch.num_warps) && launch.num_warps <= 32);
  }));
}

TEST(Launch, ProductsMeetTheSmallestDotAndFitInSharedMemory) {
  EXPECT_TRUE(rc::check([] {
    Problem problem{Problem::Kind::Product, {{"M", any_size()}, {"N", any_size()}, {"K", any_size()}}};
    problem.is_32_bits = *rc::gen::arbitrary<bool>();
    problem.uses_tensor_cores = !problem.is_32_bits || *rc::gen::arbitrary<bool>();
    const Launch launch = any_launch(problem);
    RC_ASSERT(is_power_of_two(launch.num_warps) && launch.num_warps <= 8);
    for (const auto& [axis, block] : launch.blocks) RC_ASSERT(block >= 16 && is_power_of_two(block));
    const std::int64_t operands = (launch.blocks.at("M") + launch.blocks.at("N")) * launch.blocks.at("K");
    RC_ASSERT(operands * (problem.is_32_bits ? 4 : 2) * launch.num_stages <= 48 << 10);
  }));
}

TEST(Launch, SmallProblemsGetSmallTiles) {
  EXPECT_EQ(choose_launch({Problem::Kind::Pointwise, {{"x", 24}}}).blocks, (Sizes{{"x", 32}}));
  EXPECT_EQ(choose_launch({Problem::Kind::Product, {{"M", 5}, {"N", 20}, {"K", 7}}}).blocks,
            (Sizes{{"M", 16}, {"N", 32}, {"K", 16}}));
}

TEST(Launch, AKernelThatFixesItsRowBlockIsGivenNone) {
  Problem problem{Problem::Kind::PersistentReduction, {{"x", 64}, {"r0_", 512}}};
  problem.one_row_a_program = true;
  EXPECT_TRUE(choose_launch(problem).blocks.empty());
}

TEST(Launch, GridsKeepToCudasLimits) {
  EXPECT_EQ(grid_text({{"100", 32}}), "(triton.cdiv(100, 32),)");
  EXPECT_EQ(grid_text({{"70000", 1}, {"4*s0", 16}}), "(70000, triton.cdiv(4*s0, 16))");
  EXPECT_THROW(grid_text({{"8", 1}, {"65536", 1}}), CannotEmit);
  EXPECT_EQ(grid_text({{"8", 1}, {"65535", 1}}, true), "(8, 65535)");
  EXPECT_EQ(grid_text({{"8", 1}, {"65536", 1}}, true),
            "(8, triton.cdiv(65536, triton.cdiv(65536, 65535)), triton.cdiv(65536, 65535))");
}

}  // namespace
}  // namespace kettlecorn::inductor
