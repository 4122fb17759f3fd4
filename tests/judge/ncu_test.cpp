#include "judge/ncu.hpp"

#include <gtest/gtest.h>

#include "judge/bottlenecks.hpp"

namespace kettlecorn {
namespace {

constexpr GpuLimits kH200 = {9, 0, 132, 1'980'000, 3'201'000, 6016, 2048, 228 << 10};

// The values are in the order of `ncu_metrics`, and were measured on an H200.
KernelProfile profile_of(const std::vector<double>& values, double products = 0) {
  ProfiledLaunch launch{"kernel"};
  for (const std::string& name : ncu_metrics()) launch.metrics[name] = values.at(launch.metrics.size());
  CountedCall call{{{.call = {"_Z6kernelv"}, .is_counted = false}}, 1e9, kH200};
  use_counters(call, {launch}, products);
  const std::vector<KernelProfile> profile = find_bottlenecks(call, products, 16);
  EXPECT_EQ(profile.size(), 1);
  return profile.at(0);
}

TEST(Ncu, EveryEighthElementWastesSectors) {
  const KernelProfile kernel = profile_of({47072, 4096, 128, 18, 0, 0, 134855936, 4194304, 524288, 0, 12.5, 100, 0});
  EXPECT_EQ(kernel.limit, Bottleneck::Uncoalesced);
  EXPECT_EQ(kernel.bytes, 2 * 4 << 22);
  EXPECT_EQ(kernel.registers, 18);
  EXPECT_DOUBLE_EQ(kernel.milliseconds.value(), 0.047072);
}

TEST(Ncu, ACopyIsLimitedByMemory) {
  const KernelProfile kernel = profile_of({65024, 32768, 128, 28, 0, 0, 134264320, 4194304, 4194304, 0, 100, 100, 0});
  EXPECT_EQ(kernel.limit, Bottleneck::Memory);
  EXPECT_NEAR(kernel.roofline_share.value(), 0.86, 0.01);
}

TEST(Ncu, TheProductsGoToTheLaunchThatUsesTheTensorCores) {
  const KernelProfile kernel = profile_of({7008, 128, 384, 168, 0, 213268, 2116096, 0, 0, 0, 0, 0, 31.83}, 2.1e9);
  EXPECT_DOUBLE_EQ(kernel.tensor_core_operations, 2.1e9);
  EXPECT_EQ(kernel.least_bytes, 2116096);
}

}  // namespace
}  // namespace kettlecorn
