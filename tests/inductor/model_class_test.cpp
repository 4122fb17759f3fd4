#include "inductor/model_class.hpp"

#include <gmock/gmock.h>

#include "syntax/shared_parser.hpp"

namespace kettlecorn::inductor {
namespace {

using testing::HasSubstr;
using testing::Not;

// The trace of a `Net` that maps one tensor to another.
Trace simple_trace() {
  Trace trace;
  trace.entry_point = "Net";
  trace.forward = "Net.forward";
  trace.parameters = {{"x", "POSITIONAL_OR_KEYWORD", "", true, {Value::Kind::Tensor}}};
  trace.inputs = {{{4}, "torch.float32"}};
  trace.used = {0};
  trace.output.kind = Value::Kind::Tensor;
  trace.output_count = 1;
  return trace;
}

std::string new_class(std::string_view source, const Trace& trace = simple_trace()) {
  const syntax::Tree task = shared_parser().parse_valid(source);
  std::string text = write_model_class(task, trace, Forward(trace, task), shared_parser());
  shared_parser().parse_valid(text);
  return text;
}

TEST(ModelClass, KeepsWhatTheConstructorNeedsAndNothingElse) {
  Trace trace = simple_trace();
  trace.constructor_functions = {"Net.__init__", "Layer.reset_parameters"};
  trace.constructor_calls = {{{"width", "8"}}};
  EXPECT_EQ(new_class(R"(import math
from einops import rearrange
from torch import nn

def activate(x):
    return math.pi * rearrange(x, "a -> a")

class Layer(nn.Linear):
    def forward(self, x):
        return activate(x)

    def reset_parameters(self):
        pass

class Net(nn.Module):
  """Two spaces."""

  def forward(self, x):
    return self.step(x)

  def __init__(self, width):
    super(Net, self).__init__()
    self.layer = self.make(width)

  def step(self, x):
    return self.layer(x)

  def make(self, width):
    return Layer(width, width)

def get_inputs():
    return []
)",
                      trace),
            R"(from torch import nn

class Layer(nn.Linear):
    def reset_parameters(self):
        pass

class NetNew(nn.Module):
  """Two spaces."""

  def __init__(self, width):
    require_value(width, "width", 8)
    super(NetNew, self).__init__()
    self.layer = self.make(width)

  def make(self, width):
    return Layer(width, width)

  def forward(self, x):
    return call([x])[0]
)");
}

TEST(ModelClass, KeepsChangesToItsOwnObjectsAndRefusesToLeanOnAPatch) {
  const auto after = [](const std::string& statement) {
    return new_class("import torch\nfrom torch import nn\nPRIOR = torch.zeros(2)\nSEED = 1\n" + statement +
                     "\nclass Net(nn.Linear):\n    def __init__(self): self.enabled = PRIOR.exp() + SEED\n");
  };
  EXPECT_THAT(after("nn.init.constant_(PRIOR, 2.5)"), HasSubstr("constant_(PRIOR, 2.5)"));
  for (const std::string harmless : {"torch.manual_seed(SEED)", "torch.backends.cudnn.enabled = False",
                                     "nn.Linear.forward = None", "nn.Conv1d = None", "torch.Tensor.log = None"}) {
    EXPECT_THAT(after(harmless), Not(HasSubstr(harmless)));
  }
  for (const std::string patch : {"nn.Linear = None", "nn.Linear.reset_parameters = None", "torch.Tensor.exp = None"}) {
    EXPECT_THROW(after(patch), CannotEmitClass) << patch;
  }
}

TEST(ModelClass, GuardsAConstructorOfOneLineAndOneThatCallsItself) {
  const std::string source = "class Net(Base):\n    def __init__(self, p, q): self.p = p\n";
  Trace trace = simple_trace();
  trace.constructor_calls = {{{"p", "2.0"}}};
  EXPECT_THAT(new_class(source, trace), HasSubstr("q): require_value(p, \"p\", 2.0); self.p = p"));
  trace.constructor_calls = {{{"p", "2.0"}, {"q", "1"}}, {{"p", "3.0"}}, {{"p", "3.0"}}};
  EXPECT_THAT(new_class(source, trace), HasSubstr("require_value(p in [2.0, 3.0], \"p in [2.0, 3.0]\", True);"));
}

TEST(ModelClass, MovesTheTasksNamesOutOfTheCandidatesWay) {
  const std::string text = new_class(R"(import tensorly as tl
import torch.nn
def call(): return tl.ones(3)
class Net(torch.nn.Module):
    def __init__(self): self.w = call()
    def forward(self, x=tl.ONE): return x
)");
  EXPECT_THAT(text, HasSubstr("import tensorly as tl_\nimport torch.nn\ndef call_(): return tl_.ones(3)"));
  EXPECT_THAT(text, HasSubstr("self.w = call_()"));
  EXPECT_THAT(text, HasSubstr("def forward(self, x=tl_.ONE):\n        return call([x])[0]"));
}

TEST(ModelClass, MovesTheTasksNamesOffTheBuiltInsThatKernelsUse) {
  EXPECT_THAT(new_class("from torch import max\nclass Net(Base):\n    w = max(W)\n    def forward(self, x): ...\n"),
              HasSubstr("from torch import max as max_\nclass NetNew(Base):\n    w = max_(W)"));
}

TEST(ModelClass, KeepsParametersFromHidingWhatForwardNeeds) {
  Trace trace = simple_trace();
  trace.parameters[0].name = "call";
  trace.parameters.push_back({"len", "POSITIONAL_OR_KEYWORD", "", true, {Value::Kind::List}});
  EXPECT_EQ(new_class("class Net(Base):\n    def forward(self, call, len): run_forward()\n", trace),
            R"py(class NetNew(Base):
    def forward(self, call, len):
        return run_forward_(self, call, len)


def run_forward_(self, call_, len_):
    require_value(len(len_), "len(len)", 0)
    return call([call_])[0]
)py");
}

TEST(ModelClass, RefusesAnotherObjectThanTheDefaultThatWasTraced) {
  Trace trace = simple_trace();
  trace.parameters.push_back({"act", "POSITIONAL_OR_KEYWORD", "None", false, {Value::Kind::Object}});
  EXPECT_THAT(new_class("class Net(Base):\n    def forward(self, x, act=torch.tanh): ...\n", trace),
              HasSubstr("require_value(act, \"act\", torch.tanh)"));
  EXPECT_THAT(new_class("class Net(Base):\n    def forward(self, x, act=nn.Tanh()): ...\n", trace),
              Not(HasSubstr("require_value")));
}

TEST(ModelClass, CopiesASignatureWithItsCommentsAndDropsItsDecorators) {
  const std::string text = new_class(R"(from typing import Any
from tools import checked
class Net(Base):
    @checked
    def forward(
        this,
        x: Any = (None),  # shape: [4]
    ):
        return x
)");
  EXPECT_THAT(text, HasSubstr("def forward(\n        this,\n        x: Any = (None),  # shape: [4]\n    ):\n"));
  EXPECT_THAT(text, HasSubstr("from typing import Any"));
  EXPECT_THAT(text, Not(HasSubstr("checked")));
}

TEST(ModelClass, WritesTheSignatureOfAForwardThatALibraryDefines) {
  Trace trace = simple_trace();
  trace.forward = "";
  trace.parameters.push_back({"causal", "KEYWORD_ONLY", "False", false, {Value::Kind::Literal, 0, "False"}});
  EXPECT_EQ(new_class("class Net(Base):\n    pass\n", trace), R"(class NetNew(Base):
    def forward(self, x, *, causal=False):
        require_value(causal, "causal", False)
        return call([x])[0]
)");
}

TEST(ModelClass, SubclassesANameThatIsNoClassStatement) {
  EXPECT_THAT(new_class("Net = make_class()\n"), HasSubstr("Net = make_class()\n\n\nclass NetNew(Net):\n"));
}

TEST(ModelClass, ReachesStateByNameAndWritesBackWhatForwardChanges) {
  Trace trace = simple_trace();
  trace.state = {{{4}, "torch.float32", {{false, "unused"}}},
                 {{4}, "torch.float32", {{false, "layers"}, {true, "1"}, {false, "in"}}}};
  trace.used = {0, 2};
  trace.mutated = {2};
  EXPECT_THAT(new_class("class Net(Base):\n    def forward(self, x): ...\n", trace),
              HasSubstr(R"(        outputs = call([x, getattr(self.layers[1], "in")])
        getattr(self.layers[1], "in").detach().copy_(outputs[1])
        return outputs[0]
)"));
}

}  // namespace
}  // namespace kettlecorn::inductor
