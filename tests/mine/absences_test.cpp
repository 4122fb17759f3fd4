// What a slice does about a package, a GPU or a file that is not there, and where it must rather give no task.
#include "mine/catalog.hpp"
#include "mine/sources.hpp"
#include "mine/substitutes.hpp"

namespace kettlecorn {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

void expect_missing(const TestRepository& repository, const std::string& name, const std::string& package) {
  const Drop drop = repository.drop(name);
  EXPECT_EQ(to_string(drop.reason) + " " + drop.message, "missing_import " + package) << name;
}

TEST(Substitutes, StandInForAFrameworksHelpers) {
  const TestRepository repository =
      with_source(R"(
import fvcore.nn.weight_init
from mmcv.cnn import ConvModule
from mmcv.ops import RoIAlign
from mmengine.model import BaseModule
class Net(BaseModule):
    def __init__(self):
        super().__init__(init_cfg=None)
        self.f = ConvModule(3, 8, 3, norm_cfg=dict(type='GN', num_groups=2), act_cfg=dict(type='LeakyReLU'))
        fvcore.nn.weight_init.c2_msra_fill(self.f.conv)
        assert self.f.conv.bias is None
    def forward(self, x):
        y = self.f(x)
        assert y.allclose(nn.functional.leaky_relu(nn.functional.group_norm(self.f.conv(x), 2)), atol=1e-5)
        return y
)" + module("Pooled", "", "self.f = RoIAlign(7)", "x", "self.f(x)") +
                  module("Spectral", "", "self.f = ConvModule(3, 8, 3, with_spectral_norm=True)", "x", "self.f(x)"));
  EXPECT_THAT(repository.task("Net"), AllOf(HasSubstr("class BaseModule(nn.Module)"), Not(HasSubstr("from mm"))));
  expect_missing(repository, "Pooled", "mmcv");
  EXPECT_THAT(repository.drop("Spectral").message, HasSubstr("with_spectral_norm"));
}

TEST(Substitutes, AnswerWhetherAnArgumentIsAConfigurationButMakeNoOmegaConf) {
  const TestRepository repository = with_source(
      "from fvcore.common.config import CfgNode\nfrom omegaconf import DictConfig, ListConfig\n"
      "def gain():\n    try:\n        return DictConfig({'gain': 2}).gain\n    except Exception:\n        return 1\n" +
      module("Guarded", "", "pass", "x", "x * gain()") +
      module("Asks", "", "assert not isinstance(4, (CfgNode, DictConfig, ListConfig))", "x", "-x") +
      module("Makes", "", "self.options = DictConfig({'gain': 2})", "x", "x * self.options.gain"));
  EXPECT_THAT(repository.task("Asks"), AllOf(Not(HasSubstr("from omegaconf")), Not(HasSubstr("from fvcore"))));
  expect_missing(repository, "Makes", "omegaconf");
  expect_missing(repository, "Guarded", "omegaconf");
}

TEST(Substitutes, AreOnlyForAPackageThatIsMissingOrANameThatIsGone) {
  const TestRepository repository =
      with_source("import numpy as np\nfrom timm.layers import DropPath\nfrom torch._six import container_abcs\n" +
                  module("Net", "", "self.f = DropPath(), np.float(1), np.inf, container_abcs.Sized", "x", "-x"));
  EXPECT_THAT(repository.slice("Net").source(),
              AllOf(HasSubstr("from timm.layers import DropPath"), HasSubstr("float(1), np.inf"),
                    Not(HasSubstr("np.float")), HasSubstr("import collections.abc as container_abcs")));
}

TEST(Substitutes, DefineAllThatTheyList) {
  const TestRepository scanned = with_source(module("Net", "", "pass", "x", "-x"));
  const mine::Repository& repository = scanned.slice("Net").catalog()->repository();
  int listed = 0;
  for (const mine::Unit& unit : repository.units()) {
    if (!mine::is_substitute(unit)) continue;
    const auto list = unit.bindings.find(unit.bindings.contains("__all__") ? "__all__" : "REPLACES");
    for (const mine::Node& name : list->second.front().statement->walk()) {
      if (!name.is(mine::Kind::string)) continue;
      ++listed;
      EXPECT_TRUE(unit.bindings.contains(name.text().substr(name.text().rfind('.') + 1))) << name.text();
    }
  }
  EXPECT_GT(listed, 50);
}

TEST(MissingImport, CostsOnlyTheBranchOrTheStatementsThatNeedIt) {
  const TestRepository repository = with_source(
      R"(
import importlib, absent_tools
from torch.nn import NoSuchLayer
from torch.no_such_module import old
class Part(nn.Identity): pass
round = absent_tools.round
KERNELS = importlib.import_module('absent_kernels')
class Fancy(absent_tools.Base): pass
class Fancier(Fancy): pass
def scale(kind: Fancy):
    if kind == 'file':
        return absent_tools.read() + Fancier() + NoSuchLayer()
    if kind == 'old':
        return old()
    return KERNELS.scale() if kind == 'fast' else 2
def guarded():
    try:
        return absent_tools.read()
    except Exception:
        return 3
TABLE = {'scale': 2}
TABLE['scale'] = absent_tools.SCALE
)" + module("Net", "", "pass", "x", "Part()(x) * scale('plain')") +
      module("Rounded", "", "pass", "x", "x * round(2.5)") + module("Fast", "", "pass", "x", "x * scale('fast')") +
      module("Guarded", "", "pass", "x", "x * guarded()") + module("Patched", "", "pass", "x", "x * TABLE['scale']"));
  EXPECT_THAT(repository.task("Net"),
              AllOf(HasSubstr("'file':\n        from torch.nn import NoSuchLayer\n"), Not(HasSubstr("class Fanc"))));
  expect_missing(repository, "Fast", "absent_kernels");
  expect_missing(repository, "Rounded", "absent_tools");
  expect_missing(repository, "Guarded", "absent_tools");
  expect_missing(repository, "Patched", "absent_tools");
}

TEST(GpuCode, TakesTheCpuWhereThereIsNoGpu) {
  const TestRepository repository =
      with_source(module("Net", "", "self.kind, self.w = 'cuda', torch.ones(1, device='cuda:0')", "x",
                         "x.cuda(0) + self.w * torch.cuda.FloatTensor([2])") +
                  module("Own", "", "pass", "x", "self.cuda(x) + x.cuda()") + "    def cuda(self, x): return 2 * x\n");
  EXPECT_THAT(repository.task("Net"), AllOf(HasSubstr(R"(x.to("cuda" if torch.cuda.is_available() else "cpu") +)"),
                                            HasSubstr("self.w = 'cuda', ")));
  EXPECT_EQ(repository.drop("Own").reason, DropReason::NeedsGpu);
}

TEST(GpuCode, MovesATensorToAnInputsDevice) {
  EXPECT_THAT(
      with_source(module("Net", "", "self.w = torch.ones(1)", "x", "x * self.w.cuda(x.get_device())")).task("Net"),
      HasSubstr(R"(self.w.to("cuda" if torch.cuda.is_available() else "cpu"))"));
}

TEST(GpuCode, TakesThePytorchBranchBesideAnExtension) {
  const TestRepository repository({
      {"op.py", R"(
from torch.utils.cpp_extension import load
fused = load('fused', sources=['fused.cu'])
def fast(x): return fused.act(x)
def act(x):
    if x.device.type == 'cpu':
        return x.relu()
    else:
        return fast(x)
def moved(x):
    if x.is_cuda:
        return x.half()
    else:
        return x
)"},
      {"slow.py", "def fast(x): return x.relu()\n"},
      {"net.py", kImports +
                     "import op\ntry:\n    from op import fast\nexcept Exception as error:\n    print(error)\n"
                     "    from slow import fast\n" +
                     module("Net", "", "pass", "x", "op.moved(op.act(x)) + fast(x)") +
                     module("Only", "", "pass", "x", "op.fast(x)")},
  });
  EXPECT_THAT(repository.task("Net"), AllOf(Not(HasSubstr("fused")), HasSubstr("if x.is_cuda:")));
  EXPECT_THAT(repository.slice("Only").source(), HasSubstr("fused = load("));
}

TEST(Absences, GiveNoTaskThatComputesSomethingElse) {
  const TestRepository repository = with_source(
      R"(
import absent_tools
from mmcv.cnn import ACTIVATION_LAYERS, build_activation_layer
from torch.utils.cpp_extension import load
fused = load('fused', sources=['fused.cu'])
def only_on_cpu(x):
    if x.is_cuda:
        x = fused.relu(x)
    elif x.device.type == 'cpu':
        x = x.relu()
    return x
def skipping(x):
    if x.is_cuda:
        x = fused.norm(x)
    else:
        print('skipped')
    return x
def fast(x): return fused.act(x)
try:
    act, GAIN = fast, 1.41
except ImportError:
    act, GAIN = torch.relu, 1.0
TABLE = {}
def register(cls):
    TABLE[cls.__name__] = cls
    return cls
@register
class Fancy(absent_tools.Base): pass
def smooth(x): return absent_tools.smooth(x)
def guarded(x):
    try:
        return smooth(x)
    except Exception:
        return x
class Statistics:
    mean = 0
    def load_state_dict(self, state): self.mean = state['mean']
@ACTIVATION_LAYERS.register_module('GELU', force=True)
class Quick(nn.Sigmoid): pass
)" + module("Elif", "", "pass", "x", "2 * only_on_cpu(x)") +
      module("Skips", "", "pass", "x", "2 * skipping(x)") + module("Never", "", "pass", "x", "act(x) * GAIN") +
      module("Entered", "", "self.f = TABLE.get('Fancy', nn.Tanh)()", "x", "self.f(x)") +
      module("Caller", "", "pass", "x", "2 * guarded(x)") +
      module("Loaded", "", "self.s = Statistics(); self.s.load_state_dict(torch.load('s.pth'))", "x",
             "x - self.s.mean") +
      module("Forced", "", "self.f = build_activation_layer(dict(type='GELU'))", "x", "self.f(x)") +
      module("Blur", "",
             "filters = [1., 2.]; self.k = nn.Parameter(torch.Tensor(filters)); self.w = nn.Parameter(torch.Tensor(1))",
             "x", "x[..., None] * self.k * self.w") +
      module("Named", "", "self.device = 'cuda'; self.w = torch.ones(1).to(self.device)", "x",
             "x.relu() if self.device == 'cuda' else x + self.w"));
  for (const char* name : {"Elif", "Skips", "Never"})
    EXPECT_THAT(repository.slice(name).source(), HasSubstr("fused = load(")) << name;
  expect_missing(repository, "Entered", "absent_tools");
  expect_missing(repository, "Caller", "absent_tools");
  expect_missing(repository, "Forced", "mmcv");
  EXPECT_THAT(repository.drop("Loaded").message, HasSubstr("FileNotFoundError"));
  EXPECT_THAT(repository.drop("Blur").message, Not(testing::IsEmpty()));
  EXPECT_EQ(repository.drop("Named").reason, DropReason::NeedsGpu);
}

TEST(Substitutes, LeaveAGuardedImportToFailAndKeepOneStoreOfSettings) {
  const TestRepository repository = with_source(
      "from easydict import EasyDict\ntry:\n    from torch._six import inf\n    OLD = True\n"
      "except ImportError:\n    OLD = False\n" +
      module("Net", "",
             "c = EasyDict(a=1, b=[{'c': 2}]); c.pop('a'); assert not (OLD or hasattr(c, 'a')) and c.b[0].c == 2", "x",
             "-x"));
  EXPECT_THAT(repository.task("Net"), HasSubstr("class EasyDict"));
}

TEST(Weights, AreNotLoadedFromAFile) {
  const std::string load = "self.f = nn.Linear(4, 4)\n        saved = torch.load('net.pth')\n        ";
  const TestRepository repository =
      with_source(module("Net", "", load + "self.f.load_state_dict(saved['f'])", "x", "self.f(x)") +
                  module("Table", "", load + "self.f.load_state_dict(saved); self.k = saved['k']", "x", "x * self.k"));
  EXPECT_THAT(repository.task("Net"), Not(HasSubstr("net.pth")));
  EXPECT_THAT(repository.drop("Table").message, HasSubstr("FileNotFoundError"));
}

TEST(Weights, GetValuesWhereTheClassGivesThemNone) {
  const std::string task = with_source(module("Net", "",
                                              "values = [2.0]; self.w, self.k = nn.Parameter(torch.Tensor(1, 1)), "
                                              "nn.Parameter(torch.Tensor(values))",
                                              "x", "x * self.w * self.k"))
                               .task("Net");
  EXPECT_THAT(task, AllOf(HasSubstr("Tensor(1, 1).uniform_("), HasSubstr("Tensor(values))")));
}

}  // namespace
}  // namespace kettlecorn
