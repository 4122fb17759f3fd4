// Arguments and inputs that only the code round a class explains. Each class asserts what no guess would find.
#include "mine/sources.hpp"

namespace kettlecorn {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

TEST(Evidence, AnOptionsValuesAreNamedInAHelperATableOrTheError) {
  const TestRepository repository = with_source(
      "def pick(name):\n    if name.lower() == 'mish': return nn.Mish()\n    raise KeyError\n"
      "def unrelated(name): return name == 'other'\n" +
      module("Helped", "act_fn: str", "self.f = pick(act_fn)", "x", "self.f(x)") +
      module("Tabled", "kind", "self.f = self.KINDS.get(kind)()", "x", "self.f(x)") +
      "    KINDS = {'soft': nn.Softsign}\n" +
      module("Told", "mode", "if hash(mode) != hash('ri' + 'ng'): raise ValueError(\"mode must be 'ring'\")", "x",
             "-x"));
  EXPECT_THAT(repository.call("Helped"), HasSubstr(R"("act_fn": "mish")"));
  EXPECT_THAT(repository.call("Tabled"), HasSubstr(R"("kind": "soft")"));
  EXPECT_THAT(repository.call("Told"), HasSubstr(R"("mode": "ring")"));
}

TEST(Evidence, AConfigurationNamesRegisteredClassesInOtherFiles) {
  const std::string header = kImports + "from registry import PARTS\n@PARTS.register_module()\n";
  const TestRepository repository({
      {"registry.py", "from mmcv.utils import Registry\nPARTS = Registry('parts')\n"},
      {"gain.py", header + module("Gain", "secret", "assert secret * 3 == 1239", "x", "-x")},
      {"unused.py", header + module("Unused", "", "pass", "x", "-x")},
      {"twin_a.py", header + module("Twin", "", "pass", "x", "x + 1")},
      {"twin_b.py", header + module("Twin", "", "pass", "x", "x + 2")},
      {"net.py", header + module("Net", "part", "self.f = PARTS.build(part)", "x", "self.f(x)")},
      {"vague.py", header + module("Vague", "", "self.f = PARTS.build(dict(type='Twin'))", "x", "self.f(x)")},
      {"configs/base.py", "model = dict(type='Net', part={'type': 'Gain', 'secret': 413})\n"},
  });
  EXPECT_THAT(repository.task("Net"), AllOf(HasSubstr("class Gain"), Not(HasSubstr("Unused"))));
  EXPECT_THAT(repository.call("Gain"), HasSubstr(R"("secret": 413)"));
  EXPECT_THAT(repository.drop("Vague").message, HasSubstr("KeyError: 'Twin'"));
}

TEST(Evidence, NestedConfigObjectsTakeTheValuesOfASettingsFile) {
  const TestRepository repository({
      {"net.py", kImports + module("Net", "cfg", "assert cfg.MODEL.HEAD.SECRET * 3 == 1239", "x", "-x")},
      {"a_script.py", "job.SECRET = 7\n"},
      {"config.py", "_C.MODEL.HEAD.SECRET = 413\n"},
  });
  EXPECT_THAT(repository.call("Net"), HasSubstr("MODEL=types.SimpleNamespace(HEAD=types.SimpleNamespace(SECRET=413))"));
}

TEST(Evidence, AnArgumentIsAnObjectOfTheRightKind) {
  const TestRepository repository = with_source(
      "def stem(width): return [nn.Conv2d(3, width, 1), nn.Mish()]\n"
      "class Space:\n    def bend(self, x): raise NotImplementedError\n"
      "class Sphere(Space):\n    def bend(self, x): return x.sin()\n" +
      module("Made", "base", "self.f = nn.Sequential(*base)", "x", "self.f(x)") +
      "def build(): return Made(stem(8))\n" +
      module("Listed", "nets", "self.f = nn.ModuleList(nets)", "x", "self.f[1](x)") +
      module("Curved", "space", "self.space = space", "x", "self.space.bend(x)"));
  EXPECT_THAT(repository.call("Made"), HasSubstr(R"("base": stem(width=8))"));
  EXPECT_THAT(repository.call("Listed"), HasSubstr(R"("nets": [torch.nn.)"));
  EXPECT_THAT(repository.call("Curved"), HasSubstr(R"("space": Sphere())"));
}

TEST(Evidence, TheBatchFollowsAnArgument) {
  const std::string source = module("Net", "batch_size", "self.n, self.f = batch_size, nn.Linear(8, 8)", "x",
                                    "self.f(x) + torch.ones(self.n, 1, 8)");
  EXPECT_THAT(with_source(source).task("Net"),
              AllOf(HasSubstr("randn(batch_size, "), HasSubstr(R"("batch_size": batch_size)")));
}

TEST(Evidence, InputsFollowTheirNamesAndUse) {
  const TestRepository repository = with_source(
      "def soften(x, sharp): return x if sharp else x / 2\n"
      "def corners(x):\n    assert x.shape[-1] == 6\n    return x\n" +
      module("Keyed", "", "pass", "data", "nn.functional.cross_entropy(data['scores'][:, 0], data['labels'] * 0)") +
      module("Numbers", "", "pass", "x, tau, rounds, y", "soften(x, y) / tau * len([0 for _ in range(rounds)])") +
      module("Asserted", "", "pass", "x", "-corners(x)") +
      module("Weighted", "", "pass", "x, alpha", "x * alpha.exp()") +
      module("Masked", "", "pass", "x, mask", "x.sum(-1) + (mask - 1)"));
  EXPECT_THAT(repository.call("Keyed"), ContainsRegex("\"scores\": torch.randn.*\"labels\": torch.randint"));
  EXPECT_THAT(repository.call("Numbers"), ContainsRegex("\\), 0.5, [0-9], False\\]"));
  EXPECT_THAT(repository.call("Asserted"), HasSubstr(", 6)]"));
  EXPECT_THAT(repository.call("Weighted"), Not(HasSubstr("0.5")));
  EXPECT_THAT(repository.call("Masked"), HasSubstr(".round()"));
}

TEST(Evidence, AConfigurationIsOfTheSubclassThatTheFileImports) {
  const std::string classes =
      "class Config: pass\nclass Other(Config): pass\n"
      "class Wide(Config):\n    def __init__(self): self.dim = 19\n";
  const std::string base =
      "from configs import Config\nclass Base(nn.Module):\n    def __init__(self, config):\n"
      "        super().__init__()\n        assert isinstance(config, Config)\n";
  const std::string net =
      "from configs import Wide\nfrom base import Base\nclass Net(Base):\n    config_class = Wide\n"
      "    def __init__(self, config):\n        super().__init__(config)\n        self.f = nn.Linear(config.dim, 2)\n"
      "    def forward(self, x): return self.f(x)\n";
  const TestRepository repository({{"configs.py", classes}, {"base.py", kImports + base}, {"net.py", kImports + net}});
  EXPECT_THAT(repository.call("Net"), HasSubstr("\"config\": Wide()"));
}

TEST(Evidence, AnExampleMayCopyItsModules) {
  const std::string source = "import copy\n" + module("Part", "gain", "self.gain = gain", "x", "x * self.gain") +
                             module("Net", "first", "self.parts = [first]", "x", "self.parts[0](x)") +
                             "def make():\n    c = copy.deepcopy\n    return Net(c(Part(1.75)))\n";
  EXPECT_THAT(with_source(source).call("Net"), HasSubstr("Part(gain=1.75)"));
}

TEST(Evidence, ABackboneWithTheMembersOfAResNetIsOne) {
  EXPECT_THAT(call_of("trunk", "self.f = nn.Sequential(trunk.conv1, trunk.bn1, trunk.layer1)", "x", "self.f(x)"),
              HasSubstr("torchvision.models.resnet18()"));
}

}  // namespace
}  // namespace kettlecorn
