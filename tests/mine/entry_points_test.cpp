// Tasks for a class with no `forward`, and for plain functions.
#include "mine/catalog.hpp"
#include "mine/sources.hpp"

namespace kettlecorn {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

const std::string kLayers = R"(
    def __init__(self):
        super().__init__()
        self.body, self.head = self.layer(4), nn.Linear(4, 2)
    def layer(self, size): return nn.Linear(size, size * 1)
)";

TEST(EntryPoints, AreTheMethodThatComputesMost) {
  const TestRepository repository = with_source("class Agent(nn.Module):" + kLayers + R"(
    def train_net(self, x): return self.policy(x) * 2
    def fit(self, x):
        loss = self.policy(x).sum()
        loss.backward()
        return loss
    def act(self, x): return torch.multinomial(self.policy(x), 1)
    def hidden(self, x): return self.body(x)
    def policy(self, x, dim=-1):
        return self.head(self.hidden(x)).softmax(dim)  # chances
class Heir(Agent): pass
)");
  const std::string forward =
      "\n\n    # Added: the source has no working forward.\n    def forward(self, x, dim=-1):\n        return "
      "self.policy(x, dim)\n";
  EXPECT_THAT(repository.task("Agent"), HasSubstr("# chances" + forward));
  EXPECT_THAT(repository.task("Heir"), HasSubstr("pass" + forward));
}

TEST(EntryPoints, ReplaceAForwardThatOnlyRaisesAndTakeOverFromCall) {
  const TestRepository repository = with_source("class Coder(nn.Module):" + kLayers + R"(
    def forward(self, x):
        raise NotImplementedError
    def describe(self, x): return self.body(self.head(x.no_such_thing))
    def encode(self, x): return self.body(x)
class Loss(nn.Module):
    def helper(self, x): return x + 1
    def __call__(self, x, y): return self.helper(x - y).abs()
)");
  EXPECT_THAT(repository.task("Coder"), AllOf(HasSubstr("return self.encode(x)"), Not(HasSubstr("raise"))));
  EXPECT_THAT(repository.task("Loss"), HasSubstr("def forward(self, x, y): return self.helper(x - y)"));
}

TEST(EntryPoints, AreNotTakenFromAbstractBasesOrContainers) {
  const TestRepository repository = with_source("class Holder(nn.Module):" + kLayers + R"(
    def save(self, path): return torch.save(self.body, path)
    def scale(self, x): x.mul_(2)
class Base(nn.Module):
    def forward(self, x): raise NotImplementedError
    def twice(self, x): return 2 * x
class Child(Base):
    def forward(self, x): return self.twice(x)
class Template(nn.Module):
    def combine(self, x): pass
    def run(self, x): return 2 * self.combine(x)
)");
  for (const char* name : {"Holder", "Base", "Template"})
    EXPECT_EQ(repository.drop(name).reason, DropReason::NoForward) << name;
}

TEST(Functions, BecomeModulesWithTheSameBody) {
  TestRepository repository = with_source(R"(
import numpy as np
SCALE = 2
def soft_sign(x,
              eps=1e-3):
    """Smooth."""
    return SCALE * x / (x.abs() + eps)
def make_layer(size): return nn.Linear(size, size)
def stack(size): return nn.Sequential(nn.ReLU())
def table(x): return torch.from_numpy(np.sum(x))
def apply(model, x): return torch.relu(model(x))
def count(items): return len(items) + 1
def store(x): return torch.save(x, 'x.pt')
)" + module("Net", "", "pass", "x", "soft_sign(x)"));
  EXPECT_THAT(repository.names(), ElementsAre("Net"));
  repository.scan = scan_sources(repository.root(), shared_parser(), {.functions = true});
  ASSERT_THAT(repository.names(), ElementsAre("Net", "soft_sign()"));
  EXPECT_EQ(repository.scan.classes[1].line, 6);
  EXPECT_THAT(repository.task("soft_sign()"),
              AllOf(HasSubstr("SCALE = 2"), HasSubstr("class SoftSign(torch.nn.Module):\n    def forward(self, x,\n"),
                    HasSubstr("\n        return SCALE * x"), Not(HasSubstr("def soft_sign"))));
}

TEST(EntryPoints, DoNotHideTheForwardOfALibrarysLayer) {
  const TestRepository repository = with_source(R"(
import absent_tools
class Conv(absent_tools.ConvModule, nn.Module):
    def twice(self, x): return 2 * x
)");
  EXPECT_THAT(repository.slice("Conv").info().entry_points, ElementsAre());
}

TEST(Functions, AreSkippedIfADefaultIsBoundAgain) {
  TestRepository repository = with_source(R"(
EPS = 1
def early(x, eps=EPS): return torch.abs(x) + eps
EPS = 2
def late(x, eps=EPS): return torch.abs(x) + eps
)");
  repository.scan = scan_sources(repository.root(), shared_parser(), {.functions = true});
  EXPECT_THAT(repository.names(), ElementsAre("late()"));
}

}  // namespace
}  // namespace kettlecorn
