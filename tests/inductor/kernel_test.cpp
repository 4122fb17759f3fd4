#include "inductor/kernel.hpp"

#include <gmock/gmock.h>

#include "inductor/library_calls.hpp"
#include "syntax/shared_parser.hpp"

namespace kettlecorn::inductor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::string_view kLibrary = R"(from .compat import libdevice, math, tl, triton, hidden

@triton.jit
def either(a, b):
    return a | b

@triton.jit
def any(a, dim):
    return tl.reduce(a, dim, either)

@triton.jit
def unused(a):
    return libdevice.exp(a)

@triton.jit
def needs_torch(a):
    return hidden(a)
)";

constexpr std::string_view kReduction = R"(import triton

@triton_heuristics.reduction(size_hints={'x': 8, 'r0_': 4096}, inductor_meta={'grid_type': 'Grid1D'})
@triton.jit
def original(in_ptr0, out_ptr0, xnumel, r0_numel, XBLOCK : tl.constexpr, R0_BLOCK : tl.constexpr):
    xnumel = 6
    rnumel = r0_numel
    RBLOCK: tl.constexpr = R0_BLOCK
    xindex = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[:]
    spare = triton_helpers.unused(rnumel)
    old = tl.atomic_add(out_ptr0, 1)
    for offset in range(0, r0_numel, R0_BLOCK):
        roffset = offset
        found = tl_math.abs(tl.load(in_ptr0 + offset)) > 1
    tl.store(out_ptr0 + xindex, triton_helpers.any(found, 1), xindex < xnumel)
)";

class KernelTest : public testing::Test {
 protected:
  syntax::Tree library_ = shared_parser().parse_valid(kLibrary);
  Namer names_{{"any"}};
  Helpers helpers_{library_, names_};
};

TEST_F(KernelTest, LosesItsAutotunerAndItsDeadCodeButNoEffect) {
  const Kernel kernel(shared_parser().parse_valid(kReduction), "search", helpers_);
  EXPECT_EQ(kernel.definition(), R"(@triton.jit
def search(in_ptr0, out_ptr0, r0_numel, XBLOCK: tl.constexpr, R0_BLOCK: tl.constexpr):
    xnumel = 6
    xindex = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)
    old = tl.atomic_add(out_ptr0, 1)
    for offset in range(0, r0_numel, R0_BLOCK):
        found = tl.math.abs(tl.load(in_ptr0 + offset)) > 1
    tl.store(out_ptr0 + xindex, any_(found, 1), xindex < xnumel)
)");
  EXPECT_EQ(kernel.launch_text("", {"x", "y", "6", "3*s0"}),
            "search[(6,)](x, y, 3*s0, XBLOCK=1, R0_BLOCK=1024, num_warps=4)\n");
}

TEST_F(KernelTest, GivesAThreadOneElementIfItDividesSmallNumbers) {
  const auto launch = [&](const std::string& index) {
    const std::string module = R"(
@triton_heuristics.pointwise(size_hints={'x': 65536}, inductor_meta={'grid_type': 'Grid1D'})
@triton.jit
def original(out_ptr0, xnumel, XBLOCK : tl.constexpr):
    xindex = tl.program_id(0) * XBLOCK + tl.arange(0, XBLOCK)[:]
    x0 = (xindex % 37)
    tl.store(out_ptr0 + xindex, )" +
                               index + ")\n";
    return Kernel(shared_parser().parse_valid(module), "fill", helpers_).launch_text("", {"y", "65536"});
  };
  for (const char* narrow : {"x0 // 3", "((-1) + 73*x0) % 74", "((xindex // 5) % 8) // 3"}) {
    EXPECT_THAT(launch(narrow), HasSubstr("XBLOCK=256, num_warps=8")) << narrow;
  }
  for (const char* other : {"x0", "x0 // 4", "(x0 + xindex) % 74", "x0 // xnumel"}) {
    EXPECT_THAT(launch(other), HasSubstr("XBLOCK=1024, num_warps=4")) << other;
  }
}

TEST_F(KernelTest, TakesOnlyTheHelpersThatItReaches) {
  const Kernel kernel(shared_parser().parse_valid(kReduction), "search", helpers_);
  EXPECT_THAT(helpers_.definitions(), ElementsAre(HasSubstr("def either("), HasSubstr("def any_(")));
  EXPECT_THAT(helpers_.imports(), ElementsAre("import triton", "import triton.language as tl"));
}

TEST_F(KernelTest, RefusesAHelperThatNeedsTorch) { EXPECT_THROW(helpers_.use("needs_torch"), CannotEmit); }

TEST_F(KernelTest, KeepsApartTwoScanFunctionsOfOneName) {
  const std::string first = helpers_.add("_triton_helper_fn_add0", "(a, b):\n    return a + b");
  EXPECT_EQ(helpers_.add("_triton_helper_fn_add0", "(a, b):\n    return a + b"), first);
  EXPECT_NE(helpers_.add("_triton_helper_fn_add0", "(a, b):\n    return a + b + 1"), first);
  EXPECT_EQ(helpers_.definitions().size(), 2U);
}

TEST(LibraryCalls, HavePublicNamesOrAreRefused) {
  EXPECT_EQ(library_call("aten.index_put_", {"x", "[i]", "v"}), "torch.ops.aten.index_put_(x, [i], v)");
  EXPECT_EQ(library_call("torch.ops.aten._fft_c2r.default", {"x", "[0, 1]", "2", "9"}),
            "torch.fft.irfftn(x, dim=[0, 1], norm=\"backward\", s=(-1, 9))");
  EXPECT_THROW(library_call("torch.ops.aten._ctc_loss.default", {"x"}), CannotEmit);
  EXPECT_THROW(library_call("torch.ops.prims.inductor_seeds.default", {"1"}), CannotEmit);
}

TEST(Namer, MakesDistinctIdentifiers) {
  Namer names({"x"});
  EXPECT_EQ(names.take("x"), "x_");
  EXPECT_EQ(names.take("x"), "x_2");
  EXPECT_EQ(names.take("0.weight"), "item_0_weight");
  EXPECT_EQ(names.take("options['a b']"), "options_a_b");
  EXPECT_EQ(names.take("lambda"), "lambda_");
}

}  // namespace
}  // namespace kettlecorn::inductor
