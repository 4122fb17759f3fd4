#include "judge/extensions.hpp"

#include <gtest/gtest.h>

#include "util/json.hpp"

namespace kettlecorn {
namespace {

TEST(Extensions, ABuildEndsWhenItsTimeIsUp) {
  Pool pool(WorkerSettings::from_environment(), {});
  const ComputeDevice cpu(pool, std::nullopt);
  const Json arguments = {{"name", "never_built"}, {"cpp_sources", "int unused;"}};
  const Extensions::Built built = Extensions().build(cpu, arguments, 0, {});
  if (built.key.empty()) GTEST_SKIP() << "there is no nvcc";
  EXPECT_EQ(built.error, "its CUDA C++ took too long to compile");
  EXPECT_TRUE(built.library.empty());
}

}  // namespace
}  // namespace kettlecorn
