#include "mine/fixture.hpp"

namespace kettlecorn {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// A module that can be built only if `condition` holds in its slice, so that making its task tests the slice's meaning.
std::string net_asserting(const std::string& condition, const std::string& before = "pass") {
  return "class Net(nn.Module):\n    def __init__(self):\n        super().__init__()\n        " + before +
         "\n        assert " + condition + "\n    def forward(self, x):\n        return x + 1\n";
}

TEST(Slice, AFalseAssertionGivesNoTask) {
  EXPECT_EQ(TestRepository(Files{{"net.py", kImports + net_asserting("1 == 2")}}).drop("Net").reason,
            DropReason::NoArguments);
}

TEST(Slice, AStarImportReplacesBuiltInsInItsOwnFileOnly) {
  const TestRepository repository({
      {"rows.py", "from torch import *\ndef row_sums(x): return sum(x, 1)\n"},
      {"net.py", kImports + "from rows import row_sums\n" +
                     net_asserting("row_sums(torch.ones(2, 3)).tolist() == [3, 3] and sum([1, 2]) == 3")},
  });
  EXPECT_THAT(repository.task("Net"), HasSubstr("from torch import nn, sum as sum_rows"));
}

TEST(Slice, KeepsAnAssignmentToAnotherFilesVariable) {
  const TestRepository repository({
      {"config.py", "SCALE = 2\nOTHER = 1\ndef scale(): return SCALE\n"},
      {"net.py",
       kImports + "import config\nconfig.SCALE = 3\nconfig.OTHER = 4\n" + net_asserting("config.scale() == 3")},
  });
  EXPECT_THAT(repository.task("Net"), AllOf(HasSubstr("\nSCALE = 3\n"), Not(HasSubstr("OTHER"))));
}

TEST(Slice, HoldsExactlyWhatTheClassNeeds) {
  const TestRepository repository({
      {"pkg/__init__.py", ""},
      {"pkg/util.py", "import math, os\n\n# Keeps the variance.\nGAIN = math.sqrt(2)  # He\nUNUSED = os.sep\n"},
      {"pkg/net.py", R"(import json
import torch.nn.functional as F
from torch import nn, einsum
from .util import GAIN as G, UNUSED
print("loading")
def unused(): return json
# The model.
class Net(nn.Module):
    def forward( self,x ):  # odd layout

        return F.relu(x) * G
)"},
  });
  EXPECT_EQ(repository.slice("Net").source(), R"(import math

import torch.nn.functional as F
from torch import nn

# Keeps the variance.
GAIN = math.sqrt(2)  # He


# The model.
class Net(nn.Module):
    def forward( self,x ):  # odd layout

        return F.relu(x) * GAIN
)");
  EXPECT_THAT(repository.slice("Net").files(), ElementsAre("pkg/net.py", "pkg/util.py"));
}

TEST(Slice, KeepsSameNamedDefinitionsApart) {
  const TestRepository repository({
      {"a.py", "import math as m\nclass Net:\n    k = 1\ndef f(): return m.floor(1.5)\ndef max(*a): return 'own'\n"},
      {"b.py", "import operator as m\ndef f(): return m.add(1, 1)\n"},
      {"net.py",
       kImports + "import a, b\ndef f(): return 3\n" +
           net_asserting("(a.f(), b.f(), f(), a.Net.k, a.max(), max(4, 5), f'{b.f()}') == (1, 2, 3, 1, 'own', 5, '2') "
                         "and a.Net.__name__ == 'Net'")},
  });
  EXPECT_THAT(repository.task("Net"),
              AllOf(HasSubstr("def f_a():"), HasSubstr("class Net_a:"), HasSubstr("class Net(nn")));
}

TEST(Slice, ALocalVariableCapturesNoRewrittenName) {
  const TestRepository repository({
      {"utils.py", "scale = 2\n"},
      {"net.py", kImports + "import utils\n" + net_asserting("scale * utils.scale == 10", "scale = 5")},
  });
  EXPECT_THAT(repository.task("Net"), HasSubstr("scale * scale_utils"));
}

TEST(Slice, FollowsRebindingAndMutation) {
  const TestRepository repository(Files{{"net.py", kImports + R"(
N = 100
N = 1
def read(): return N
EARLY = read()
N = 2
N += 1
TABLE = {}
TABLE['a'] = 1
for key in 'bc':
    TABLE[key] = 2
def fill():
    global LATE
    LATE = 7
fill()
)" + net_asserting("(EARLY, read(), len(TABLE), LATE) == (1, 3, 3, 7)")}});
  EXPECT_THAT(repository.task("Net"), Not(HasSubstr("N = 100")));
}

TEST(Slice, FollowsChangesThroughAliasesArgumentsAndCalls) {
  const TestRepository repository({
      {"config.py", R"(
BIAS = 1
GAIN = 1
SIZES = []
def _set():
    global GAIN
    GAIN = 5
def configure(again=False):
    _set()
    if again:
        configure()
)"},
      {"net.py", kImports + R"(
import config
config.BIAS += 2
config.SIZES.append(4)
if config.BIAS:
    config.configure()
PRIOR = torch.zeros(2)
nn.init.constant_(PRIOR, 2.5)
TABLE = {}
def put(key, table): table[key] = 1
def fill(table): put('a', table=table)
fill(TABLE)
alias = TABLE
alias['b'] = 9
ROWS = {'x': [], 'y': []}
for row in ROWS.values():
    row.append(1)
def show(table): print(table)
show(TABLE)
)" +
                     net_asserting("(config.BIAS, config.GAIN, config.SIZES, PRIOR[0], TABLE, ROWS['y']) == "
                                   "(3, 5, [4], 2.5, {'a': 1, 'b': 9}, [1])")},
  });
  EXPECT_THAT(repository.task("Net"), Not(HasSubstr("show")));
}

TEST(Slice, FollowsACallWhoseResultIsAssigned) {
  const TestRepository repository(Files{{"net.py", kImports + R"(
TABLE = {}
def fill(table):
    table['a'] = 1
    return True
done = fill(TABLE)
def count(table): return len(table)
size = count(TABLE)
)" + net_asserting("TABLE == {'a': 1}")}});
  EXPECT_THAT(repository.task("Net"), Not(HasSubstr("count(")));
}

TEST(Slice, LeavesOutAScriptThatOnlyLogsOrTrains) {
  const TestRepository repository(Files{{"train.py", kImports + R"(
import logging
log = logging.getLogger()
SEEN = []
)" + net_asserting("log and not SEEN") + R"(
def report(): log.info('done')
def evaluate(): report()
def one_batch(loss):
    SEEN.append(loss)
    loss.backward()
def fit(): one_batch(None)
evaluate()
fit()
)"}});
  EXPECT_THAT(repository.task("Net"), AllOf(Not(HasSubstr("evaluate")), Not(HasSubstr("fit"))));
}

TEST(Slice, DoesNotTakeEveryStepForTraining) {
  const TestRepository repository(Files{{"net.py", kImports + R"(
def step(k): return 2 ** k
LEVELS = []
for k in range(3): LEVELS.append(step(k))
)" + net_asserting("LEVELS == [1, 2, 4]")}});
  EXPECT_THAT(repository.task("Net"), HasSubstr("step(k)"));
}

TEST(Slice, KeepsAPatchThatAFunctionMakes) {
  const TestRepository repository(Files{{"net.py", kImports + R"(
import torch.nn.functional as F
def patch(): F.gelu = abs
def unused(): F.silu = abs
patch()
unused()
setattr(F, 'mish', abs)
)" + net_asserting("F.gelu(-1) == F.mish(-1) == 1")}});
  EXPECT_THAT(repository.task("Net"), Not(HasSubstr("silu")));
}

TEST(Slice, KeepsAPatchOfWhatItUsesInALibrary) {
  const TestRepository repository(Files{{"net.py", kImports + R"(
import torch.nn.functional as F
def quick_gelu(x): return 'quick'
F.gelu = quick_gelu
F.silu = None
nn.Identity.marked = True
torch.Tensor.doubled = lambda self: self * 2
torch.Tensor.halved = lambda self: self / 2
torch.backends.cudnn.benchmark = True
)" + net_asserting("F.gelu(0) == 'quick' and getattr(nn.Identity(), 'marked') and torch.ones(1).doubled() == 2")}});
  EXPECT_THAT(repository.task("Net"), AllOf(Not(HasSubstr("silu")), Not(HasSubstr("halved")), Not(HasSubstr("cudnn"))));
}

TEST(Slice, EachOfTwoClassesWithOneNameIsItself) {
  const TestRepository repository(
      Files{{"net.py", kImports + net_asserting("Net.first") + "    first = True\n" + net_asserting("False")}});
  ASSERT_THAT(repository.names(), ElementsAre("Net", "Net"));
  EXPECT_THAT(repository.task("Net"), Not(HasSubstr("assert False")));
}

TEST(Slice, KeepsFallbacksForImports) {
  const TestRepository repository({
      {"pkg/__init__.py", ""},
      {"pkg/slow.py", "def op(): return 'slow'\n"},
      {"pkg/net.py", kImports + R"(
try:
    from not_installed_anywhere import op
    FAST = True
except ImportError:
    from .slow import op
    FAST = False
try:
    import os
except ImportError as error:
    raise SystemExit(error)
os.makedirs('/data/results')
)" + net_asserting("op() == 'slow' and not FAST and os.sep")},
  });
  EXPECT_THAT(repository.task("Net"), AllOf(HasSubstr("op = op_slow"), Not(HasSubstr("makedirs"))));
}

TEST(Slice, ResolvesImportsInsideFunctionsEvenInACycle) {
  const TestRepository repository({
      {"pkg/__init__.py", ""},
      {"pkg/late.py", "from .net import Net\nclass Child(Net): pass\ndef f(): return 4\n"},
      {"pkg/net.py",
       kImports + net_asserting("issubclass(Child, Net) and late.f() == 4 and math.pi",
                                "from .late import Child\n        from pkg import late\n        import math")},
  });
  EXPECT_THAT(repository.task("Net"), AllOf(Not(HasSubstr("late import")), HasSubstr("        import math\n")));
}

TEST(Slice, PrefersTheStandardLibraryToAPackagesOwnFile) {
  const TestRepository repository({
      {"pkg/__init__.py", ""},
      {"pkg/random.py", "def seed(): return 'own'\n"},
      {"pkg/net.py", kImports + "import random\nfrom . import random as own\n" +
                         net_asserting("random.Random and own.seed() == 'own'")},
  });
  EXPECT_THAT(repository.task("Net"), HasSubstr("import random\n"));
}

TEST(Slice, KeepsLazyAnnotationsLazy) {
  const TestRepository repository(
      Files{{"net.py", "from __future__ import annotations\nfrom typing import TYPE_CHECKING\n" + kImports + R"(
if TYPE_CHECKING:
    from not_installed_anywhere import Array
class Helper:
    def copy(self) -> Helper: ...
class Net(nn.Module):
    def forward(self, x: Array) -> Array:
        return x + bool(Helper())
)"}});
  EXPECT_THAT(repository.task("Net"), AllOf(testing::StartsWith("from __future__ import annotations\n"),
                                            HasSubstr("class Helper:"), Not(HasSubstr("not_installed"))));
}

TEST(Slice, GivesAScriptItsDefaultOptionsAndRunsNoneOfIt) {
  const TestRepository repository(Files{{"train.py", kImports + R"(
import argparse
parser = argparse.ArgumentParser()
parser.add_argument('data')
parser.add_argument('-w', '--hidden-width', type=int, default='12')
parser.add_argument('--plain', action='store_true')
parser.add_argument('--epochs', default=3)
)" + net_asserting("opt.hidden_width == 12 and not opt.plain") +
                                                         R"(
if __name__ == '__main__':
    opt = parser.parse_args()
    raise SystemExit(opt.epochs)
)"}});
  EXPECT_THAT(repository.task("Net"), HasSubstr("\nopt = argparse.Namespace(hidden_width=int('12'), plain=False)\n"));
}

TEST(Slice, DropsRegistrationUnlessTheRegistryIsRead) {
  const TestRepository repository({
      {"registry.py", "KINDS = {}\ndef register(cls):\n    KINDS[cls.__name__] = cls\n    return cls\n"},
      {"net.py", kImports +
                     "from registry import *\nfrom not_installed_anywhere import MODELS\n"
                     "@register\nclass Plain(nn.Module):\n    def forward(self, x): return -x\n"
                     "@MODELS.register_module()\n" +
                     net_asserting("KINDS['Plain']")},
  });
  EXPECT_THAT(repository.task("Plain"), Not(HasSubstr("register")));
  EXPECT_THAT(repository.task("Net"), AllOf(HasSubstr("@register\nclass Plain"), Not(HasSubstr("MODELS"))));
}

TEST(Slice, TakesOnlyTheNamedEntriesOfALargeRegistry) {
  std::string source = kImports + "KINDS = {}\ndef register(f):\n    KINDS[f.__name__] = f\n    return f\n";
  for (int index = 0; index < 30; ++index) source += "@register\ndef kind_" + std::to_string(index) + "(): return 1\n";
  const TestRepository repository(Files{{"net.py", source + net_asserting("KINDS['kind_7']()")}});
  EXPECT_THAT(repository.task("Net"), Not(HasSubstr("kind_8")));
}

TEST(Slice, DownloadsNoWeights) {
  const TestRepository repository(
      Files{{"net.py", kImports + "from torchvision import models\n" +
                           net_asserting("models.vgg11(pretrained=True), models.alexnet(weights='DEFAULT')")}});
  EXPECT_THAT(repository.slice("Net").source(), HasSubstr("vgg11(pretrained=False), models.alexnet(weights=None)"));
}

}  // namespace
}  // namespace kettlecorn
