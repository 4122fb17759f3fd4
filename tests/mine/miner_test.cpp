#include <sstream>

#include "mine/sources.hpp"
#include "util/parallel.hpp"

namespace kettlecorn {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

TEST(Miner, GuessesSizesThatDiffer) {
  const std::string call =
      call_of("in_features, out_features", "self.f = nn.Linear(in_features, out_features)", "x", "self.f(x)");
  ASSERT_THAT(call, ContainsRegex("randn\\([0-9]+, [0-9]+, [0-9]+\\).*in_features.*out_features"));
  std::string digits = call;
  std::ranges::replace_if(
      digits, [](unsigned char letter) { return std::isdigit(letter) == 0; }, ' ');
  int batch = 0, length = 0, width = 0, in = 0, out = 0;
  std::istringstream(digits) >> batch >> length >> width >> in >> out;
  EXPECT_EQ(width, in);
  EXPECT_EQ((std::set{batch, length, in, out}).size(), 4U);
  EXPECT_NE(length % 16, 0);
}

TEST(Miner, NamesTheSizesAsGlobals) {
  const std::string source = module("Net", "dim", "self.f = nn.Linear(dim, 5)", "x", "self.f(x)");
  EXPECT_THAT(with_source(source).task("Net"), AllOf(ContainsRegex("\ndim = [0-9]+\nbatch_size = [0-9]\n"),
                                                     HasSubstr("torch.randn(batch_size, seq_len, dim)")));
}

TEST(Miner, TakesArgumentsFromTheReadmeAndMakesThemSmall) {
  const TestRepository repository({
      {"net.py", kImports + module("Net", "dim, depth, secret",
                                   "assert secret * 3 == 1239\n        "
                                   "self.f = nn.Sequential(*[nn.Linear(dim, dim) for _ in range(depth)])",
                                   "x", "self.f(x)")},
      {"README.md",
       "```python\nimport torch\nfrom net import Net\nnet = Net(4096, depth=48, secret=400 + 13)\nnet(torch.randn(1, "
       "7, 4096))\n```\n"},
  });
  EXPECT_THAT(repository.call("Net"),
              AllOf(HasSubstr("\"depth\": 2, \"secret\": 413"), ContainsRegex("randn\\(2, 7, [0-9]{2}\\)")));
}

TEST(Miner, AsksForNoPublishedWeights) {
  const std::string call =
      call_of("encoder_weights='imagenet', weights='DEFAULT', use_pretrained=True, init_weights='xavier'",
              "assert not (encoder_weights or weights or use_pretrained) and init_weights", "x", "-x");
  EXPECT_THAT(call, HasSubstr(R"({"encoder_weights": None, "weights": None, "use_pretrained": False})"));
}

TEST(Miner, FollowsArgumentsThroughFactoriesAndOptions) {
  const TestRepository repository({
      {"net.py", kImports + module("Part", "", "pass", "x", "-x") +
                     module("Net", "kind, flavour",
                            "assert hash(flavour) == hash('mi' + 'nt')\n        self.f = kind()", "x", "self.f(x)") +
                     "def build(a, b): return Net(a, b)\n"},
      {"train.py",
       "import net\nparser.add_argument('--taste', default='mint')\nargs = parser.parse_args()\nnet.build(net.Part, "
       "args.taste)\n"},
  });
  EXPECT_THAT(repository.task("Net"),
              AllOf(HasSubstr("{\"kind\": Part, \"flavour\": \"mint\"}"), HasSubstr("class Part")));
}

TEST(Miner, BuildsConfigObjectsFromTheirUseAndFromFiles) {
  const TestRepository repository({
      {"net.py", kImports + "def check(c): assert len(c.magic) == 5\n" +
                     module("Net", "config", "check(config)\n        self.f = nn.Linear(config.hidden_size, 3)", "x",
                            "self.f(x)")},
      {"conf/base.yaml", "model:\n  magic: hello  # why not\n"},
  });
  EXPECT_THAT(repository.call("Net"),
              AllOf(HasSubstr("types.SimpleNamespace("), HasSubstr("hidden_size="), HasSubstr("magic=\"hello\"")));
}

TEST(Miner, BuildsAnnotatedDataclasses) {
  const TestRepository repository =
      with_source("from dataclasses import dataclass\n@dataclass\nclass Settings:\n    dim: int = 2048\n" +
                  module("Net", "s: Settings", "self.f = nn.Linear(s.dim, s.dim)", "x", "self.f(x)"));
  EXPECT_THAT(repository.call("Net"), ContainsRegex("Settings\\(dim=[0-9]{2}\\)"));
}

TEST(Miner, LearnsAPartsInputsFromTheModelAroundIt) {
  const TestRepository repository = with_source(
      module("Part", "fn, split", "self.fn, self.split = fn, split", "x, table, scale=1",
             "self.fn(x.view(-1, 7, self.split, 11)) * table['gain'][6] * scale") +
      module("Whole", "", "self.f = nn.Linear(9, 77 * 3)\n        self.part = Part(nn.Linear(11, 13), 1 + len('ab'))",
             "x", "self.part(self.f(x), {'gain': torch.arange(7.0)}, scale=2.5)"));
  EXPECT_THAT(repository.call("Part"), AllOf(HasSubstr(", 231), {\"gain\": torch.randn(7)}, 2.5]"),
                                             HasSubstr("{\"fn\": torch.nn.Linear(11, 13), \"split\": 3}")));
}

TEST(Miner, RepairsShapesFromErrors) {
  EXPECT_THAT(call_of("", "self.c = nn.Conv2d(1, 4, 5)\n        self.f = nn.Linear(4 * 12 * 12, 10)", "x",
                      "self.f(torch.max_pool2d(self.c(x), 2).flatten(1))"),
              HasSubstr("torch.randn(2, 1, 28, 28)"));
  EXPECT_THAT(call_of("", "self.c = nn.Conv2d(6, 4, 3)", "a, b", "self.c(torch.cat([a, b], 1))"),
              ContainsRegex("randn\\(2, 3, .*randn\\(2, 3, "));
  EXPECT_THAT(call_of("", "self.c = nn.Conv1d(13, 4, 3)", "x", "self.c(x.transpose(1, 2))"), HasSubstr(", 13)]"));
}

TEST(Miner, FitsASkipConnectionAndAWindow) {
  EXPECT_THAT(
      call_of("", "self.c = nn.ConvTranspose2d(5, 4, 2, 2)", "x, skip", "torch.cat([self.c(x), skip], 1)"),
      ContainsRegex("(20, 28.*40, 56|28, 44.*56, 88|36, 20.*72, 40|10, 14.*20, 28|14, 22.*28, 44|18, 10.*36, 20)"));
  EXPECT_THAT(
      call_of("", "self.c = nn.Conv2d(3, 4, 16, 16)", "x", "self.c(x).unflatten(2, (-1, 7)).unflatten(4, (-1, 7))"),
      ContainsRegex("112, 112|224, 224"));
}

TEST(Miner, GivesAUNetSidesThatSurviveHalving) {
  EXPECT_THAT(call_of("", "self.down, self.up = nn.Conv2d(3, 4, 16, 16), nn.Upsample(scale_factor=16)", "x",
                      "torch.cat([self.up(self.down(x)), x], 1)"),
              ContainsRegex("randn\\(2, 3, (16, 16|32, 32|64, 64)\\)"));
}

TEST(Miner, FindsAModuleWithTheAttributesThatAnArgumentNeeds) {
  const TestRepository repository = with_source(
      module("Body", "", "self.reach = 9", "x", "x[:, :1].repeat(1, 9, 1).mT") +
      module("Net", "trunk", "self.trunk, self.f = trunk, nn.Linear(trunk.reach, 2)", "x", "self.f(self.trunk(x))"));
  EXPECT_THAT(repository.call("Net"), HasSubstr("{\"trunk\": Body()}"));
}

TEST(Miner, TakesAChoiceFromNamedConstants) {
  const auto call = [](const std::string& constants, const std::string& test) {
    return with_source(constants + module("Net", "mode", "assert mode in " + test, "x", "-x")).call("Net");
  };
  EXPECT_THAT(call("ODD = 'odd'\nEVEN = 'even'\n", "{ODD, EVEN}"), HasSubstr("\"mode\": \"odd\""));
  EXPECT_THAT(call("MODES = ('up', 'down')\n", "MODES"), HasSubstr("\"mode\": \"up\""));
}

TEST(Miner, FindsAClassWithTheAttributeThatAnErrorNames) {
  const TestRepository repository =
      with_source(module("Neck", "width", "self.f = nn.Linear(width, 3 * width)", "x", "self.f(x)") +
                  "    growth = 3\n"
                  "def stack(kind): return nn.Sequential(nn.Linear(5, 8 * kind.growth), kind(24))\n" +
                  module("Net", "block", "self.f = stack(block)", "x", "self.f(x)"));
  EXPECT_THAT(repository.call("Net"), HasSubstr("{\"block\": Neck}"));
}

TEST(Miner, GivesATupleWhereAListWillNotDo) {
  EXPECT_THAT(call_of("", "pass", "xs", "xs[0] * xs[1] if isinstance(xs, tuple) else xs.bad"),
              HasSubstr("[(torch.randn("));
}

TEST(Miner, PrefersATaskThatComputesSomething) {
  EXPECT_THAT(call_of("mode", "self.mode = mode", "x", "x if self.mode in ('off', 'no') else x.exp()"),
              testing::Not(ContainsRegex("\"(off|no)\"")));
  EXPECT_THAT(call_of("", "pass", "x, shift=None", "x if shift is None else x + shift"), ContainsRegex("randn.*randn"));
  EXPECT_THAT(call_of("", "pass", "x", "x"), HasSubstr("torch.randn("));
  EXPECT_THAT(call_of("", "pass", "x", "x.relu_()"), HasSubstr("torch.randn("));
}

TEST(Miner, MakesTokensMasksAndLists) {
  EXPECT_THAT(call_of("", "self.e = nn.Embedding(17, 8)", "src, mask", "self.e(src).masked_fill(mask[..., None], 0)"),
              AllOf(HasSubstr("torch.randint(0, 17, "), HasSubstr("> 0.5")));
  EXPECT_THAT(call_of("channels", "self.c = nn.ModuleList(nn.Conv2d(c, 4, 1) for c in channels)", "maps",
                      "[c(m) for c, m in zip(self.c, maps, strict=True)]"),
              HasSubstr("[torch.randn(2, "));
}

TEST(Miner, KeepsInputsWithinTheDomain) { EXPECT_THAT(call_of("", "pass", "x", "x.log()"), HasSubstr("torch.rand(")); }

TEST(Miner, FindsTheArgumentsOfTorchsOwnBases) {
  const TestRepository repository =
      with_source("class Net(nn.Conv2d):\n    def forward(self, x): return super().forward(x).relu()\n");
  EXPECT_THAT(repository.call("Net"), HasSubstr("\"kernel_size\": 3"));
}

TEST(Miner, ShrinksInputsToTheBudget) {
  // 4.7 MFLOP for each pixel of each image, so that two images may have 31 pixels each.
  EXPECT_THAT(call_of("", "self.c = nn.Conv2d(512, 512, 3, padding=1)", "x", "self.c(x)"),
              ContainsRegex("randn\\(2, 512, [3-7], [3-9]\\)"));
}

TEST(Miner, GivesTheSameTextEveryTimeAndFromAnyThread) {
  const std::string source =
      module("Part", "", "pass", "x, y", "x @ y") +
      module("Net", "dim", "self.f, self.p = nn.Linear(dim, dim), Part()", "x", "self.p(self.f(x), x.mT)");
  const std::string expected = with_source(source).task("Part");
  const TestRepository repository = with_source(source);
  parallel_for(3, 3, [&](size_t) { EXPECT_EQ(repository.task("Part"), expected); });
}

TEST(Miner, AMissingPackageCostsOnlyTheCodeThatUsesIt) {
  const TestRepository repository =
      with_source("import absent_plots.pyplot as plt\n" + module("Net", "", "pass", "x", "-x") +
                  "    def show(self) -> plt.Figure:\n        '''Draws.'''\n        return plt.figure()\n" +
                  module("Needy", "", "pass", "x", "plt.f(x)"));
  EXPECT_THAT(repository.task("Net"),
              HasSubstr("'''Draws.'''\n        import absent_plots.pyplot as plt\n        return"));
  EXPECT_EQ(repository.drop("Needy").reason, DropReason::MissingImport);
  EXPECT_EQ(repository.drop("Needy").message, "absent_plots");
}

TEST(Miner, PassesRequiredKeywordOnlyInputsByPosition) {
  const TestRepository repository =
      with_source(module("Plain", "", "pass", "x, *, context", "x + context") +
                  module("Late", "", "pass", "x, y=None,  # *\n            *, context: torch.Tensor, gain=2",
                         "x + context * gain") +
                  "class Heir(Plain): pass\n" + module("Host", "", "self.f = Plain()", "x", "self.f(x, context=x)"));
  EXPECT_THAT(repository.task("Plain"), HasSubstr("def forward(self, x, context):"));
  EXPECT_THAT(repository.task("Heir"), HasSubstr("def forward(self, x, context):"));
  EXPECT_THAT(repository.task("Late"), HasSubstr("y=None,  # *\n            context: torch.Tensor = None, gain=2):"));
  EXPECT_THAT(repository.call("Late"), HasSubstr("), None, torch.randn("));
  EXPECT_THAT(repository.task("Host"), HasSubstr("def forward(self, x, *, context):"));
}

TEST(Miner, NamesTheReasonForEachFailure) {
  const TestRepository repository = with_source(
      "from .gone import helper\nBAD = 1 / 0\nclass Abstract(nn.Module): pass\n" +
      module("Orphan", "", "pass", "x", "helper(x)") + module("Broken", "a=BAD", "pass", "x", "x") +
      module("Cuda", "", "pass", "x", "x + torch.cuda.current_device()") +
      module("Fussy", "", "raise ValueError('never')", "x", "x") + module("Keyword", "", "pass", "*xs, mask", "xs") +
      module("Unfit", "", "pass", "x", "x.no_such_method()") + module("Silent", "", "pass", "x", "None") +
      module("Uninitialised", "", "self.w = torch.empty(1)", "x", "x * self.w") +
      module("Huge", "", "self.w = torch.empty(50_000, 50_000)", "x", "x"));
  const std::tuple<const char*, DropReason, const char*> expected[] = {
      {"Abstract", DropReason::NoForward, "forward"},          {"Orphan", DropReason::UnresolvedImport, ".gone"},
      {"Broken", DropReason::ImportFailed, "BAD = 1 / 0"},     {"Cuda", DropReason::NeedsGpu, "current_device"},
      {"Fussy", DropReason::NoArguments, "ValueError: never"}, {"Keyword", DropReason::NoInputs, "`mask`"},
      {"Unfit", DropReason::NoInputs, "no_such_method"},       {"Silent", DropReason::BadOutput, "NoneType"},
      {"Uninitialised", DropReason::BadOutput, "not finite"},  {"Huge", DropReason::TooLarge, "10000000000 bytes"},
  };
  for (const auto& [name, reason, text] : expected) {
    const Drop drop = repository.drop(name);
    EXPECT_EQ(to_string(drop.reason), to_string(reason)) << name;
    EXPECT_THAT(drop.message, HasSubstr(text)) << name;
  }
}

TEST(Miner, AClassThatHangsOrCrashesCostsOnlyItself) {
  const TestRepository repository = with_source("import os, time\n" + module("Part", "", "pass", "x", "-x") +
                                                module("Hangs", "", "self.p = Part()", "x", "time.sleep(600)") +
                                                module("Crashes", "", "self.p = Part()", "x", "os._exit(3)"));
  EXPECT_EQ(repository.drop("Hangs", 1).reason, DropReason::Timeout);
  EXPECT_EQ(repository.drop("Crashes").reason, DropReason::Crash);
  EXPECT_TRUE(std::holds_alternative<Mined>(shared_miner().make_task(repository.slice("Part"), 6)));
}

TEST(Miner, AClassThatExhaustsMemoryIsDropped) {
  WorkerSettings settings = WorkerSettings::from_environment();
  settings.memory_bytes = 600 << 20;
  const TestRepository repository =
      with_source("import time\n" + module("Net", "", "self.b = b'x' * (800 << 20); time.sleep(20)", "x", "x"));
  EXPECT_EQ(std::get<Drop>(Miner(settings, shared_parser()).make_task(repository.slice("Net"), 60)).reason,
            DropReason::OutOfMemory);
}

}  // namespace
}  // namespace kettlecorn
