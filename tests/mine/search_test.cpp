#include "mine/difference.hpp"
#include "mine/experience.hpp"
#include "mine/separation.hpp"
#include "mine/shape_comments.hpp"
#include "mine/sources.hpp"

namespace kettlecorn {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(ShapeComment, ReadsTheUsualForms) {
  const auto axes = [](const char* text) { return mine::shape_comment(text, "x").axes; };
  EXPECT_THAT(axes("  # x: (B, T, 2 * D)"), ElementsAre("b", "t", "2*d"));
  EXPECT_THAT(axes("  :param x: features, batch x time x 80"), ElementsAre("batch", "time", "80"));
  EXPECT_THAT(axes("  x (Tensor, optional):\n      of shape [N, C]"), ElementsAre("n", "c"));
  EXPECT_THAT(axes("  x = f(a, b)\n  xs: (B, T)"), IsEmpty());
}

TEST(Experience, DelaysChangesLikeOneThatDidNothing) {
  const auto plan = [](const mine::Shape& shape) { return mine::Plan{{}, mine::Values{mine::tensor(shape)}}; };
  const mine::Trial failure{.stage = mine::Trial::Stage::Call, .type = "ValueError", .message = "no"};
  mine::Experience experience;
  experience.note(failure, plan({2, 3, 8, 8}), plan({2, 3, 16, 16}), failure);
  EXPECT_GT(experience.delay(failure, plan({2, 3, 8, 8}), plan({2, 3, 32, 8})), 0);
  EXPECT_EQ(experience.delay(failure, plan({2, 3, 8, 8}), plan({2, 5, 8, 8})), 0);
}

TEST(Difference, GivesAnyValueBack) {
  mine::Value wide{.sort = mine::Value::Sort::Dict};
  wide.set("sizes", mine::integers({3, 4, 5}));
  wide.set("absent", {});
  wide.set("name", mine::string("a"));
  mine::Values values = {wide, wide, wide, wide, mine::list({wide}), mine::tensor({2}), {}};
  values[1].erase("sizes");
  values[2].set("more", {});
  values[3].find("sizes")->items[1] = mine::list({mine::integer(4), {}});
  for (const mine::Value& from : values) {
    for (const mine::Value& to : values) EXPECT_EQ(mine::Difference(from, to).applied_to(from), to);
  }
}

TEST(Search, TakesShapesFromComments) {
  EXPECT_THAT(call_of("", "pass", "a, b", "(\n  # a: (B, 19, 6)\n  # b: (B, 1, 6)\n  a * b)"),
              ContainsRegex("randn\\([0-9], 19, 6\\), torch.randn\\([0-9], 1, 6\\)"));
}

TEST(Search, FitsEachInputToTheLayerThatItReaches) {
  EXPECT_THAT(call_of("", "self.c, self.f = nn.Conv2d(5, 6, 1), nn.Linear(23, 6)", "x, w",
                      "self.c(x) * self.f(w).view(len(x), 6, 1, 1)"),
              HasSubstr("torch.randn(2, 23)"));
  EXPECT_THAT(call_of("", "self.r = nn.LSTM(9, 14, 3, batch_first=True)", "x, memory", "self.r(x, memory)[0]"),
              ContainsRegex("\\(torch.randn\\(3, [0-9]+, 14\\), torch.randn\\(3, [0-9]+, 14\\)\\)"));
}

TEST(Search, ClosesInOnTheSidesThatFlattenToAWidth) {
  EXPECT_THAT(
      call_of(
          "",
          "self.c = nn.Sequential(nn.Conv2d(4, 16, 8, 4), nn.Conv2d(16, 32, 4, 2), nn.Flatten(), nn.Linear(2592, 6))",
          "x", "self.c(x)"),
      ContainsRegex("randn\\(2, 4, [89][0-9], [89][0-9]\\)"));
}

TEST(Search, GivesADictionaryWhoseValuesAreRead) {
  EXPECT_THAT(call_of("", "pass", "maps", "sum(maps.values()).sin()"), HasSubstr(R"({"0": torch.randn()"));
  EXPECT_THAT(call_of("", "pass", "adj", "(adj.values() if adj.is_sparse else adj).sin()"), HasSubstr("[torch."));
}

TEST(Search, MeetsTheConditionThatFailed) {
  const std::string check = "def check(x, n):\n    assert x.size(-1) == 7 * n + 2\n    return -x\n";
  EXPECT_THAT(with_source(check + module("Net", "", "pass", "x", "check(x, 3)")).call("Net"), HasSubstr(", 23)"));
}

TEST(Search, GivesAnOptionalInputThatIsNeeded) {
  EXPECT_THAT(call_of("", "self.e = nn.Embedding(17, 8)", "x, flip=False, y=None", "x.sum() * self.e(y)"),
              HasSubstr("False, torch.randint(0, 17, "));
}

TEST(Search, BuildsTheClassThatAnArgumentIsTestedFor) {
  const std::string settings = "class Settings:\n    def __init__(self, dim=8): self.dim = dim\n";
  EXPECT_THAT(
      with_source(settings + module("Net", "config", "assert isinstance(config, Settings)", "x", "-x")).call("Net"),
      HasSubstr("Settings("));
}

TEST(Search, DoesNotCountAWeightAgainForEachReadOfIt) {
  EXPECT_THAT(
      call_of("", "self.f = nn.Linear(1000, 1000)\n        for _ in range(200): self.state_dict()", "x", "self.f(x)"),
      HasSubstr("1000)"));
}

TEST(Experience, ComparesDeepPlansQuickly) {
  mine::Value before = mine::integer(1);
  mine::Value after = mine::integer(2);
  for (int depth = 0; depth < 64; ++depth) {
    for (mine::Value* value : {&before, &after})
      *value = {.sort = mine::Value::Sort::Dict, .items = {*value}, .keys = {"inner"}};
  }
  const mine::Trial failure{.stage = mine::Trial::Stage::Build, .type = "ValueError", .message = "no"};
  mine::Experience experience;
  experience.note(failure, {before}, {after}, failure);
  EXPECT_GT(experience.delay(failure, {before}, {after}), 0);
}

TEST(Search, NamesTheInputsThatAVariadicOneIsUnpackedInto) {
  const std::string net =
      "class Net(nn.Module):\n    def forward(self, *inputs):\n        logits, lengths = tuple(inputs)\n"
      "        return logits.sum(-1) / lengths[:, None]\n";
  EXPECT_THAT(with_source(net).call("Net"), HasSubstr("torch.arange("));
}

// Runs with_sizes_apart on a class with one argument, whose sizes are all equal.
std::optional<mine::Plan> separated(const std::string& body, const std::string& result, const mine::Values& inputs) {
  const TestRepository repository = with_source(module("Net", "dim", body, "a, b", result));
  const Slice& slice = repository.slice("Net");
  mine::ProbeWorkers workers(WorkerSettings::from_environment());
  mine::Probe probe(workers, slice.catalog()->repository(), slice.info(), 60);
  mine::Plan plan{mine::call(mine::symbol(slice.info().definition)), inputs};
  plan.model.set("dim", mine::integer(mine::kEqualSize));
  const auto attempt = mine::with_sizes_apart({plan, probe.run(plan, false)}, probe);
  return attempt ? std::optional(attempt->plan) : std::nullopt;
}

TEST(Separation, GivesEachGroupOfSizesItsOwn) {
  const mine::Values equal = {mine::tensor({4, 4, 4}), mine::tensor({4, 4, 4})};
  const mine::Plan plan = separated("self.f = nn.Linear(dim, 2)", "self.f(a @ b)", equal).value();
  const mine::Shape& a = plan.inputs.value()[0].shape;
  const mine::Shape& b = plan.inputs.value()[1].shape;
  EXPECT_EQ(b, (mine::Shape{a[0], a[2], plan.model.find("dim")->number}));
  EXPECT_EQ((std::set{a[0], a[1], a[2], b[2]}).size(), 4);
  EXPECT_FALSE(separated("pass", "a + a.permute(1, 2, 0) + b", equal));
}

}  // namespace
}  // namespace kettlecorn
