// Which file an import means, and what a slice does where none serves.
#include "mine/sources.hpp"

namespace kettlecorn {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string net(const std::string& imports, const std::string& result) {
  return kImports + imports + "\n" + module("Net", "", "pass", "x", result);
}

TEST(Imports, LookInAPackageThatIsPutOnThePath) {
  Files files = {
      {"lib/__init__.py", ""}, {"lib/ops.py", "GAIN = 7\n"}, {"model/net.py", net("from ops import GAIN", "x * GAIN")}};
  EXPECT_THAT(TestRepository(files).slice("Net").source(), HasSubstr("from ops import"));
  files["paths.py"] = "import sys\nfolder = '../lib/'\nsys.path.append(folder)\n";
  EXPECT_THAT(TestRepository(files).slice("Net").source(), HasSubstr("GAIN = 7"));
}

TEST(Imports, TakeTheCopyThatHasTheName) {
  const TestRepository repository({{"a/utils.py", "BOTH = 1\n"},
                                   {"b/utils.py", "BOTH = 2\nONLY = 3\n"},
                                   {"a/net.py", net("from utils import BOTH, ONLY", "x * BOTH * ONLY")}});
  EXPECT_THAT(repository.slice("Net").source(), AllOf(HasSubstr("BOTH = 1"), HasSubstr("ONLY = 3")));
}

TEST(Imports, LetAPackageNameItselfForItsOwnPart) {
  const TestRepository repository({{"pkg/__init__.py", "from pkg import ops\n"},
                                   {"pkg/ops.py", "GAIN = 7\n"},
                                   {"net.py", net("from pkg import ops", "x * ops.GAIN")}});
  EXPECT_THAT(repository.slice("Net").source(), HasSubstr("GAIN = 7"));
}

TEST(Imports, FindTheRootUnderAnotherName) {
  Files files = {{"__init__.py", ""},
                 {"a.py", "A = 1\n"},
                 {"b.py", "B = 2\n"},
                 {"net.py", net("from zoo.a import A\nfrom zoo.b import B", "x * A * B")}};
  EXPECT_THAT(TestRepository(files).slice("Net").source(), HasSubstr("B = 2"));
  files["other.py"] = "from zoo.elsewhere import C\n";
  EXPECT_THAT(TestRepository(files).slice("Net").source(), HasSubstr("from zoo.b"));
}

TEST(Imports, FromMainMeanTheScriptThatImportsTheFile) {
  const TestRepository repository({{"net.py", net("from __main__ import args\nassert args.gain == 3", "x * args.gain")},
                                   {"options.py", "def add(parser):\n    parser.add_argument('--gain', default=3)\n"},
                                   {"a_stranger.py", "args = None\n"},
                                   {"train.py",
                                    "import argparse, options\np = argparse.ArgumentParser()\noptions.add(p)\nargs = "
                                    "p.parse_args()\nimport net\n"}});
  EXPECT_THAT(repository.task("Net"), HasSubstr("default=3"));
}

TEST(Imports, OfAModuleThatIsSearchedByNameGiveItsDefinitions) {
  const TestRepository repository(
      {{"acts.py", "def half(x): return x / 2\ndef twice(x): return x * 2\nUNUSED = 1\n"},
       {"net.py", net("import acts", "getattr(acts, 'ha' + 'lf')(x) + acts.__dict__['twice'](x)") +
                      module("Default", "", "pass", "x", "x * getattr(acts, 'UNUSED', 2)")}});
  EXPECT_THAT(repository.task("Net"), HasSubstr("types.SimpleNamespace(half=half, twice=twice)"));
  EXPECT_EQ(repository.drop("Default").reason, DropReason::UnresolvedImport);
}

TEST(Imports, GiveNoTableToASearchThatMayFailUnnoticed) {
  const std::string pick =
      "import acts\ndef pick(name):\n    try: return getattr(acts, name)\n    except AttributeError: return 2";
  const TestRepository repository(
      {{"acts.py", "def half(x): return x / 2\nGAIN = 3\n"}, {"net.py", net(pick, "x * pick('GAIN')")}});
  EXPECT_TRUE(is_dropped(repository, "Net"));
}

TEST(FailingStatements, CostOnlyTheCodeThatReadsWhatTheyBind) {
  const TestRepository repository({{"pkg/__init__.py", ""},
                                   {"pkg/net.py", kImports + R"(
import types
from . import _C
nms = _C.nms
WORDS = open('words.txt').read()
cfg = types.SimpleNamespace()
cfg.root = 'here'.index('elsewhere')
cfg.log = cfg.root + 1
cfg.gain = 2
state = types.SimpleNamespace(gain2=1)
state.gain2 = int('many')
def run(x, kind):
    if kind == 1: return nms(x)
    if kind == 2: return x * len(WORDS)
    return x * cfg.log if kind == 3 else x * cfg.gain
)" + module("Net", "", "pass", "x", "run(x, 0)") + module("Compiled", "", "pass", "x", "run(x, 1)") +
                                                      module("Read", "", "pass", "x", "run(x, 2)") +
                                                      module("Logged", "", "pass", "x", "run(x, 3)") +
                                                      module("Stale", "", "pass", "x", "x * state.gain2")}});
  EXPECT_THAT(repository.task("Net"), AllOf(HasSubstr("cfg.gain = 2"), Not(HasSubstr("_C.nms"))));
  EXPECT_EQ(repository.drop("Compiled").reason, DropReason::UnresolvedImport);
  EXPECT_THAT(repository.task("Read"), AllOf(HasSubstr("sets.\nWORDS = "), Not(HasSubstr("words.txt"))));
  EXPECT_THAT(repository.task("Logged"), HasSubstr("sets.\ncfg.log = "));
  EXPECT_EQ(repository.drop("Stale").reason, DropReason::ImportFailed);
}

TEST(FailingStatements, AreNotHiddenByAHandler) {
  const TestRepository repository = with_source(R"(
import absent_tools
def smooth(x, kind): return absent_tools.smooth(x) if kind else x * 2
def guarded(x, kind):
    try:
        return smooth(x, kind)
    except:
        return -x
def direct(x):
    try:
        return x * absent_tools.GAIN
    except Exception:
        return -x
)" + module("Net", "", "pass", "x", "guarded(x, 0)") +
                                                module("Direct", "", "pass", "x", "direct(guarded(x, 0))") +
                                                module("Needy", "", "pass", "x", "guarded(x, 1)"));
  EXPECT_THAT(repository.task("Net"), HasSubstr("    except NameError:\n        raise\n    except:"));
  EXPECT_EQ(repository.drop("Needy").message, "absent_tools");
  EXPECT_EQ(repository.drop("Direct").message, "absent_tools");
}

TEST(FailingStatements, InAConstructorCostOnlyTheirMember) {
  const std::string members = "self.f = nn.Tanh()\n        self.metric = absent_tools.Accuracy(3)";
  const TestRepository repository = with_source(
      "import absent_tools\n" + module("Net", "", members, "x", "self.f(x)") +
      module("Reads", "", members, "x", "self.metric(x)") +
      module("Walks", "", members, "x", "sum(f(x) for f in self.children())") +
      module("Asks", "", members, "x", "getattr(self, 'metric', self.f)(x)") +
      "class Chain(nn.Sequential):\n    def __init__(self):\n        super().__init__()\n        " + members);
  EXPECT_THAT(repository.task("Net"), Not(HasSubstr("absent_tools")));
  for (const char* name : {"Reads", "Walks", "Asks", "Chain"})
    EXPECT_EQ(repository.drop(name).message, "absent_tools") << name;
}

TEST(MissingBase, IsAPlainModuleUnlessSomethingIsAskedOfIt) {
  const TestRepository repository = with_source(R"(
import absent_tools
class Base(absent_tools.models.Model):
    def __init__(self):
        super().__init__('name', device=None)
        self.f = nn.Linear(4, 4)
class Net(Base):
    def forward(self, x): return self.f(x)
class Asks(Base):
    def forward(self, x): return self.propagate(self.f(x))
class Extends(Base):
    def forward(self, x): return 2 * super().forward(x)
)");
  EXPECT_THAT(repository.task("Net"), HasSubstr("class Base(PlainModule)"));
  EXPECT_EQ(repository.drop("Asks").message, "absent_tools");
  EXPECT_EQ(repository.drop("Extends").message, "absent_tools");
}

TEST(FailingStatements, StayIfTheirLossCouldGoUnnoticed) {
  const TestRepository repository = with_source(
      R"(
import absent_tools, types
state = types.SimpleNamespace()
state.gain = int('many')
def scale(x, gain=1): return x * gain
class Padded(nn.Conv1d):
    def __init__(self):
        super().__init__(4, 4, 3)
        self.padding = absent_tools.same_padding(3)
    def forward(self, x): return self._conv_forward(x.view(-1, 4, 4), self.weight, self.bias)
class Guarded(nn.Module):
    def __init__(self):
        super().__init__()
        self.g = absent_tools.Smooth()
    def smooth(self, x): return self.g(x)
    def forward(self, x):
        try:
            return self.smooth(x)
        except Exception:
            return -x
)" + module("Spread", "", "pass", "x", "2 * scale(x, **vars(state))") +
      module("Hooked", "", "self.f = nn.Tanh()\n        self.hook = absent_tools.attach(self.f)", "x", "self.f(x)") +
      module("Pruned", "", "self.f = nn.Tanh()\n        self.pruner = absent_tools.prune(self)", "x", "self.f(x)") +
      module("Counts", "", "self.n = 3\n        self.metric = absent_tools.Accuracy(self.n)", "x", "x * self.n"));
  for (const char* name : {"Spread", "Padded", "Guarded", "Hooked", "Pruned"})
    EXPECT_TRUE(is_dropped(repository, name)) << name;
  EXPECT_FALSE(is_dropped(repository, "Counts"));
}

TEST(MissingBase, StaysIfItsLayersCouldBeMissedUnnoticed) {
  const TestRepository repository = with_source(R"(
import absent_tools
class Walks(absent_tools.Stack):
    def __init__(self): super().__init__(nn.Tanh())
    def forward(self, x):
        for layer in self.children(): x = layer(x)
        return x * 2
class Asks(absent_tools.Block):
    def forward(self, x): return self.norm(x) if hasattr(self, 'norm') else x * 2
class Tries(absent_tools.Block):
    def forward(self, x):
        try:
            return self.norm(x)
        except AttributeError:
            return x * 2
class Own(absent_tools.Block):
    def __init__(self):
        super().__init__()
        self.norm = nn.Tanh()
        for layer in self.modules(): layer.eval()
    def forward(self, x): return self.norm(x) if hasattr(self, 'norm') else x
)");
  for (const char* name : {"Walks", "Asks", "Tries"}) EXPECT_TRUE(is_dropped(repository, name)) << name;
  EXPECT_FALSE(is_dropped(repository, "Own"));
}

TEST(Imports, TakeNoNameThatABrokenImportHides) {
  const TestRepository repository({{"first.py", "GAIN = 7\n"},
                                   {"second.py", "from ._compiled import GAIN\n"},
                                   {"user.py", net("from first import *\nfrom second import *", "x + GAIN")}});
  EXPECT_THAT(repository.slice("Net").source(), Not(HasSubstr("GAIN = 7")));
}

TEST(Imports, FollowAStarPastAFileThatTookTheNameFromThePackage) {
  const TestRepository repository({{"pkg/__init__.py", "from pkg.first import *\nfrom pkg.second import *\n"},
                                   {"pkg/first.py", "GAIN = 7\n"},
                                   {"pkg/second.py", net("from pkg import GAIN", "x * GAIN")},
                                   {"user.py", net("from pkg import GAIN", "x + GAIN")}});
  EXPECT_THAT(repository.slice("Net", "pkg/second.py").source(), HasSubstr("GAIN = 7"));
  EXPECT_THAT(repository.slice("Net", "user.py").source(), HasSubstr("GAIN = 7"));
}

}  // namespace
}  // namespace kettlecorn
