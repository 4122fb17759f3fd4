// Arguments and inputs that only a failing line shows.
#include "mine/demands.hpp"
#include "mine/sources.hpp"

namespace kettlecorn {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

TEST(Repairs, FindAValueThatPassesTheCondition) {
  EXPECT_THAT(call_of("odd", "assert (odd - 5) % 211 == 0 and odd > 200", "x", "-x"), HasSubstr("216"));
  const std::string check = "def check(v):\n    if v == 'left': return 1\n    else: raise ValueError\n";
  EXPECT_THAT(with_source(check + module("Net", "", "pass", "x, side", "x * check(side)")).call("Net"),
              HasSubstr("\"left\""));
}

TEST(Repairs, ReadTheSliceThatFailedAndNotAnEarlierOne) {
  const std::string net =
      "import absent_package\nclass Net(nn.Module):\n    def show(self): absent_package.show()\n"
      "    def forward(self, x):\n        n = x.size(-1)\n        assert n == 331\n        return -x\n";
  EXPECT_THAT(with_source(net).call("Net"), HasSubstr("331)"));
}

TEST(Repairs, TakeAKeyFromTheTable) {
  const std::string table = "TABLE = {700: nn.ReLU, 701: nn.Tanh}\ndef make(key): return TABLE[key]()\n";
  EXPECT_THAT(with_source(table + module("Net", "op", "self.f = make(op)", "x", "self.f(x)")).call("Net"),
              HasSubstr("700"));
}

TEST(Repairs, GiveItemsTheKindThatIsAskedFor) {
  EXPECT_THAT(call_of("anchors", "self.s = sum(w * h for w, h in anchors)", "x", "x * self.s"),
              ContainsRegex("\"anchors\": [(\\[][(\\[]"));
  EXPECT_THAT(
      call_of("vocab_size, embed_dim, vectors",
              "self.e = nn.Embedding(vocab_size, embed_dim); self.e.weight.data.copy_(torch.from_numpy(vectors))", "x",
              "self.e(x)"),
      HasSubstr(").numpy()"));
}

TEST(Repairs, GiveKeywordsAndFieldsThatAreCopied) {
  EXPECT_THAT(call_of("**kwargs", "self.f = nn.Linear(kwargs['WIDTH'], 3)", "x", "self.f(x)"),
              HasSubstr("\"WIDTH\": "));
  EXPECT_THAT(call_of("args", "vars(self).update(vars(args)); self.f = nn.Linear(self.dim, 3 + self.use_cuda)", "x",
                      "self.f(x)"),
              AllOf(HasSubstr("dim="), HasSubstr("use_cuda=")));
}

TEST(Repairs, MakeAConfigurationThatIsReadBothWays) {
  EXPECT_THAT(call_of("cfg", "self.f = nn.Linear(cfg.dim, cfg['out_dim'])", "x", "self.f(x)"),
              HasSubstr("DictNamespace("));
}

TEST(Repairs, TakeAndReturnObjectsThatHoldTensors) {
  EXPECT_THAT(call_of("", "pass", "batch", "batch.payload * 2"), HasSubstr("SimpleNamespace(payload=torch.randn("));
  EXPECT_THAT(call_of("", "self.f = nn.Linear(9, 4)", "x", "torch.distributions.Categorical(logits=self.f(x))"),
              HasSubstr(", 9)"));
}

TEST(Repairs, ChooseAClassThatTakesWhatIsPassed) {
  const std::string blocks = module("Plain", "dim", "pass", "x", "-x") +
                             module("Gated", "dim, gate=False", "self.f = nn.Linear(dim, dim)", "x", "self.f(x)");
  EXPECT_THAT(with_source(blocks + module("Net", "unit", "self.u = unit(8, gate=True)", "x", "self.u(x)")).call("Net"),
              HasSubstr("Gated"));
}

TEST(Sides, AreFoundByBisection) {
  EXPECT_THAT(call_of("",
                      "self.c = nn.Sequential(nn.Conv2d(3, 8, 1), nn.AvgPool2d(5, 3), nn.Conv2d(8, 768, 2), "
                      "nn.Flatten(), nn.Linear(768, 6))",
                      "x", "self.c(x)"),
              ContainsRegex("randn\\(2, 3, (8|9|10), (8|9|10)\\)"));
  EXPECT_THAT(call_of("", "self.c = nn.Sequential(nn.Conv3d(2, 2, 1), nn.MaxPool3d(40))", "x", "self.c(x)"),
              ContainsRegex("randn\\([12], 2, [4-9][0-9], [4-9][0-9], [4-9][0-9]\\)"));
}

TEST(Sides, AreNotLeftAtOnePixelIfMoreWillDo) {
  const std::string net = module("Net", "", "self.c = nn.Conv2d(3, 4, 1)", "x", "self.c(x)");
  EXPECT_THAT(with_source(net + "if __name__ == '__main__': Net()(torch.randn(2, 3, 1, 1))\n").call("Net"),
              HasSubstr("randn(2, 3, 12, 12)"));
}

TEST(Demands, RuleOutPlansThatMustFailAtTheFirstLayer) {
  const auto plan = [](const mine::Shape& shape) { return mine::Plan{{}, mine::Values{mine::tensor(shape)}}; };
  mine::Demands demands;
  demands.note(plan({2, 5, 8, 8}), {.uses = {{1, {"Conv2d", {3}}, true}}});
  mine::Plan flat = plan({2, 3, 8});
  mine::Plan wide = plan({2, 7, 9, 9});
  EXPECT_FALSE(demands.meet(flat));
  EXPECT_TRUE(demands.meet(wide));
  EXPECT_EQ(wide, plan({2, 3, 9, 9}));
}

TEST(Repairs, ReplaceAnArgumentThatIsCalledFarAway) {
  const std::string source =
      "def apply(f, *inputs): return f(*inputs)\ndef attend(f, x): return f(x, x, x, scale=2)\n" +
      module("Mixer", "", "pass", "q, k, v, scale", "q * k + v * scale") +
      module("Calls", "mix", "self.parts = [mix]", "x", "apply(self.parts[0], x)") +
      module("Attends", "model", "self.parts = [model]", "x", "attend(self.parts[0], x)");
  const TestRepository repository = with_source(source);
  EXPECT_THAT(repository.call("Calls"), HasSubstr("\"mix\": torch.nn."));
  EXPECT_THAT(repository.call("Attends"), HasSubstr("\"model\": Mixer()"));
}

TEST(Repairs, GiveWhatALayerOrAConditionAsksFor) {
  EXPECT_THAT(call_of("lap", "self.register_buffer('lap', lap + 0)", "x", "x * self.lap.sum()"),
              HasSubstr("\"lap\": torch.rand"));
  EXPECT_THAT(call_of("obs_shape", "assert len(obs_shape) == 5", "x", "-x"),
              ContainsRegex("\\(([0-9]+, ){4}[0-9]+\\)"));
  EXPECT_THAT(call_of("", "self.e = nn.Embedding(9, 4)", "x, hours", "x.sum() + self.e((hours - hours.frac()).long())"),
              HasSubstr("torch.rand("));
}

TEST(Repairs, GiveALoggerThatOpensNoFile) {
  EXPECT_THAT(call_of("args", "self.logger = args.logger; self.logger.info('built')", "x", "-x"),
              HasSubstr("logger=logging.getLogger(\"task\")"));
  const TestRepository repository = with_source(
      "class Log:\n    def __init__(self, path): self.file = open(path, 'w')\n    def info(self, text): pass\n"
      "class Meter:\n    def scalar(self, value): pass\n" +
      module("Logs", "logger", "logger.info('built')", "x", "-x") + "def make(): return Logs(Log('train.log'))\n" +
      module("Measures", "logger: Meter", "logger.scalar(1)", "x", "-x") +
      module("Calls", "logger", "self.logger = logger", "x", "self.logger(x)"));
  EXPECT_THAT(repository.call("Logs"), HasSubstr("logging.getLogger"));
  EXPECT_THAT(repository.call("Measures"), HasSubstr("Meter()"));
  EXPECT_THAT(repository.call("Calls"), HasSubstr("torch.nn."));
}

TEST(Repairs, GiveListsThatAreHandedOnOneItemForEachLayer) {
  const std::string source =
      "def stack(channels, kernel_sizes, strides):\n    assert len(channels) == len(kernel_sizes) == len(strides)\n"
      "    return nn.Sequential(*map(nn.Conv2d, [3, *channels], channels, kernel_sizes, strides))\n" +
      module("Net", "channels, kernel_sizes, strides", "self.f = stack(channels, kernel_sizes, strides)", "x",
             "self.f(x)");
  EXPECT_THAT(with_source(source).call("Net"), HasSubstr("\"kernel_sizes\": (3, 3, 3, 3)"));
}

TEST(Repairs, GiveAStateThatTheCodeTakesApart) {
  EXPECT_THAT(call_of("", "self.f = nn.LSTMCell(5, 7)", "x, state", "self.f(x, (state[0][1], state[1][1]))[0]"),
              ContainsRegex("\\(torch.randn\\(2, [0-9]+, 7\\), torch.randn\\(2, [0-9]+, 7\\)\\)"));
}

TEST(Repairs, EnlargeTheImageThatAModelIsBuiltFor) {
  const std::string body =
      "c, h, w = image_shape; side = lambda n: max(((n - 8) // 8 + 1 - 4) // 2 - 3, 0)\n"
      "        self.f = nn.Sequential(nn.Conv2d(c, 4, 8, 8), nn.Conv2d(4, 4, 4, 2), nn.Conv2d(4, 4, 5))\n"
      "        self.g = nn.Linear(4 * side(h) * side(w), 5)";
  EXPECT_THAT(call_of("image_shape", body, "x", "self.g(self.f(x).flatten(1))"), HasSubstr("(3, 128, 128)"));
}

TEST(Repairs, AddTheInputsThatAnErrorNames) {
  const std::string net = module("Net", "", "pass", "*args", "getattr(self, 'run')(*args)") +
                          "    def run(self, x, bias, alpha): return (x + bias) * alpha\n";
  EXPECT_THAT(with_source(net).call("Net"), HasSubstr("), 0.5]"));
}

TEST(Repairs, KeepTheBlockOfTorchvisionThatAnExampleGives) {
  const std::string source = "from torchvision.models.resnet import Bottleneck\n" +
                             module("Net", "block", "self.f = block(4 * block.expansion, 4)", "x", "self.f(x)") +
                             "def make(): return Net(Bottleneck)\n";
  EXPECT_THAT(with_source(source).call("Net"), HasSubstr("torchvision.models.resnet.Bottleneck"));
}

TEST(Repairs, DoNotNestObjectsWithoutEnd) {
  const std::string net = module("Net", "config", "while True: config = config.parent", "x", "-x");
  EXPECT_EQ(with_source(net).drop("Net").reason, DropReason::NoArguments);
}

TEST(Repairs, LeaveNoInputEmpty) {
  const std::string net = module("Net", "in_features", "self.f = nn.Linear(in_features, 3)", "x", "self.f(x)");
  EXPECT_THAT(with_source(net + "def make(): return Net(0)\n").call("Net"), testing::Not(ContainsRegex("[ (]0[,)}]")));
}

}  // namespace
}  // namespace kettlecorn
