// Code for Python 2, and for the first releases of PyTorch.
#include "mine/sources.hpp"

namespace kettlecorn {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string old_module(const std::string& name, const std::string& body, const std::string& result) {
  return "class " + name + "(nn.Module):\n    def __init__(self):\n        nn.Module.__init__(self)\n        " + body +
         "\n    def forward(self, x):\n        return " + result + "\n";
}

TEST(OldCode, IsRewrittenWhereItDoesNotParse) {
  const TestRepository repository = with_source(
      R"(
def helper(x, log):
    print "a, b", (1,
                   2)  # both
    if x is None: print 'none'; print >>log, "print 1"
    try:
        return x.cuda(async=True) if 010 <> 8L else x
    except (KeyError, OSError), error:
        raise ValueError, "async=1"
def tabs(x):
        y = x
	return y  # caf)"
      "\xe9\n" +
      old_module("Net", "self.n = len(xrange(3)) + len(dict(a=1).iteritems())", "tabs(helper(x, None)) * self.n"));
  EXPECT_TRUE(repository.scan.skipped.empty());
  EXPECT_EQ(repository.scan.classes.at(0).line, 15);
  EXPECT_THAT(
      repository.task("Net"),
      AllOf(HasSubstr("print(\"a, b\", (1,\n                   2))  # both"),
            HasSubstr("print('none'); print(\"print 1\", file=log)"), HasSubstr("(non_blocking=True) if 0o10 != 8 "),
            HasSubstr("OSError) as error"), HasSubstr("raise ValueError(\"async=1\")")));
  EXPECT_EQ(with_source("print 1\ndef (:\n").scan.skipped.size(), 1);
}

TEST(OldCode, UsesPyTorchAsItWas) {
  const TestRepository repository =
      with_source(old_module("Masks", "pass", "x.masked_fill((x > 0).byte(), 2.0) * (1 - (x > 1)).float()") +
                  old_module("Views", "pass", "x.transpose(0, -1).view(-1) * x.sum().data[0]") +
                  old_module("Spectrum", "pass", "torch.stft(x.flatten(), 8)[..., 0]"));
  EXPECT_THAT(repository.task("Masks"),
              AllOf(HasSubstr("(x > 0).byte().bool(), "), HasSubstr("(1 - ((x > 1).byte()))")));
  EXPECT_THAT(repository.task("Views"), HasSubstr("x.transpose(0, -1).reshape(-1) * x.sum().item()"));
  EXPECT_THAT(repository.task("Spectrum"),
              HasSubstr("torch.view_as_real(torch.stft(x.flatten(), 8, return_complex=True))"));
}

TEST(OldCode, GivesConvolutionsTheArgumentsThatTheyGained) {
  const TestRepository repository = with_source(R"(
class Scaled(nn.modules.conv._ConvNd):
    def __init__(self):
        super().__init__(3, 5, (3, 3), (1, 1), (1, 1), (1, 1), False, (0, 0), 1, True,
                         )
    def forward(self, x): return nn.functional.conv2d(x, 2 * self.weight, self.bias)
class Up(nn.ConvTranspose2d):
    def __init__(self): super().__init__(3, 5, 3, 2, output_padding=1)
    def forward(self, x):
        extra = self._output_padding(x, None, self.stride, self.padding, self.kernel_size)
        assert list(extra) == [1, 1] and self._output_padding(torch.ones(1, 3, 4, 4), (9, 10)) == [0, 1]
        return nn.functional.conv_transpose2d(x, self.weight, self.bias, self.stride, self.padding, extra)
)");
  EXPECT_THAT(repository.task("Scaled"), HasSubstr("1, True, padding_mode=\"zeros\","));
  EXPECT_THAT(repository.task("Up"), HasSubstr("self.kernel_size, num_spatial_dims=len(self.kernel_size))"));
}

TEST(OldCode, KeepsAPaddingModeOfItsOwn) {
  const std::string circular = R"(
class Net(nn.modules.conv._ConvNd):
    def __init__(self):
        self.padding_mode = "circular"
        super().__init__(3, 5, (3, 3), (1, 1), (1, 1), (1, 1), False, (0, 0), 1, True)
    def forward(self, x): return x * len(self.padding_mode)
)";
  EXPECT_TRUE(is_dropped(with_source(circular), "Net"));
}

TEST(OldCode, HasTheNamesThatNumPyRemoved) {
  const std::string body =
      "assert np.cumproduct([2, 3]).tolist() == [2, 6] and np.sometrue([0, 1]) and np.round_(2.5) == 2\n"
      "        assert np.NINF == -np.PINF == -np.infty == -np.Infinity < 0 and np.isnan(np.NAN)\n"
      "        assert np.trapz([1, 3]) == 2 and np.mat([1, 2]).shape == (1, 2) and np.complex_ is np.cfloat";
  EXPECT_FALSE(is_dropped(with_source("import numpy as np\n" + old_module("Net", body, "x * 2")), "Net"));
}

TEST(OldCode, LeavesWhatOnlyLooksLikeAnOldMask) {
  const std::string gate = "def gate(x):\n    m = x.sigmoid()\n    return (1 - m) * x\n";
  const std::string net =
      "class Net(nn.Module):\n    def masked_sum(self, x, m): return (x * m).sum()\n"
      "    def forward(self, x):\n        m = x > 0\n"
      "        return self.masked_sum(gate(x).masked_fill(1 - m, 2.0), m)\n";
  EXPECT_THAT(with_source(gate + net).task("Net"),
              HasSubstr("(1 - m) * x\n\n\nclass Net(nn.Module):\n    def masked_sum(self, x, m): return (x * m).sum()\n"
                        "    def forward(self, x):\n        m = x > 0\n"
                        "        return self.masked_sum(gate(x).masked_fill((1 - m.byte()).bool(), 2.0), m)"));
}

TEST(OldCode, KeepsDataThatIsLoadedBesideWeights) {
  const std::string body = "self.load_state_dict(torch.load('a.pth')); self.gains = torch.load('b.pth')";
  EXPECT_TRUE(is_dropped(with_source(old_module("Net", body, "x * (2 + sum(self.gains))")), "Net"));
}

TEST(OldCode, LosesATrainMethodThatHidesTheModules) {
  const std::string net = old_module("Net", "pass", "-x") + "    def train(self):\n        self.optimizer.step()\n";
  EXPECT_THAT(with_source(net).task("Net"), Not(HasSubstr("def train")));
}

TEST(OldCode, FiltersAnEmptyCheckpoint) {
  const std::string body =
      "self.f = nn.Linear(3, 3); saved = torch.load('absent.pth')\n"
      "        kept = {k: v for k, v in saved['state_dict'].items() if 'f.' in k}\n        self.load_state_dict(kept)";
  EXPECT_THAT(with_source(old_module("Net", body, "self.f(x)")).task("Net"),
              AllOf(HasSubstr("saved = {\"state_dict\": {}}"), Not(HasSubstr("load_state_dict"))));
}

TEST(OldCode, DividesIntegersAsPython2Did) {
  const std::string net = old_module(
      "Net", "self.a = a = 7; self.a /= 2; assert (a/2, self.a, (self.a + 1) / 3 / 1, a / 2.) == (3, 3, 1, 3.5)",
      "x / self.a");
  EXPECT_THAT(with_source("print 'old'\n" + net).task("Net"), AllOf(HasSubstr("a//2"), HasSubstr("a / 2.")));
  const TestRepository future({{"net.py", "from __future__ import division\nprint 'old'\n" + kImports + net}});
  EXPECT_THAT(future.drop("Net").message, HasSubstr("AssertionError"));
}

TEST(OldCode, IsTakenForPython2OnlyIfThatMendsAnError) {
  const TestRepository repository =
      with_source(old_module("Old", "self.n = 9; self.f = nn.Linear(self.n / 2, 3)", "self.f(x)") +
                  old_module("New", "self.n = 9", "x * (1 / self.n)") +
                  "class Guessed(nn.Module):\n    def forward(self, x, n=2.5):\n"
                  "        return x * len(range(n)) * (1 / n)\n");
  EXPECT_THAT(repository.task("Old"), HasSubstr("nn.Linear(divide(self.n, 2), 3)"));
  EXPECT_THAT(repository.task("New"), HasSubstr("(1 / self.n)"));
  const Outcome<Mined> guessed = shared_miner().make_task(repository.slice("Guessed"), 60);
  if (const auto* mined = std::get_if<Mined>(&guessed)) {
    EXPECT_THAT(mined->task.source(), Not(HasSubstr("divide(")));
  }
}

TEST(OldCode, CallsALegacyFunctionWithItsOwnGradient) {
  const TestRepository repository = with_source(R"(
class Reverse(torch.autograd.Function):
    def __init__(self, scale): self.scale = scale
    def forward(self, x):
        self.save_for_backward(x)
        return x * 2
    def backward(self, grad): return -self.scale * grad * self.saved_tensors[0]
class Same(torch.autograd.Function):
    def forward(ctx, x): return x + 1
)" + module("Net", "",
            "with torch.enable_grad(): w = torch.ones(1, requires_grad=True); Reverse(3)(w).backward(); assert w.grad "
            "== -3",
            "x", "Reverse(1)(Same.apply(x))"));
  EXPECT_THAT(repository.task("Net"),
              AllOf(HasSubstr("class Reverse(LegacyFunction)"), HasSubstr("Same(torch.autograd")));
}

TEST(OldCode, RoundsDownOnlyWhatIsSureToBeAnInteger) {
  const std::string body =
      "self.shape = [3.0]; self.size = lambda: 3.0; n, = self.shape; "
      "assert self.shape[0] / 2 == self.size() / 2 == n / 2 == 1.5";
  EXPECT_FALSE(is_dropped(with_source("print 'old'\n" + old_module("Net", body, "x * 2")), "Net"));
}

TEST(OldCode, RoundsAHalfAwayFromZero) {
  const std::string body = "assert (round(2.5), round(-0.5), round(0.125, 2), round(3) / 2) == (3, -1, 0.13, 1.5)";
  EXPECT_FALSE(is_dropped(with_source("print 'old'\n" + old_module("Net", body, "x * 2")), "Net"));
}

TEST(OldCode, HasOneVersionOfPythonInAllItsFiles) {
  const std::string uses = kImports + "from tools import half\n";
  const TestRepository old({{"tools.py", "print 'old'\ndef half(n): return n / 2\n"},
                            {"net.py", uses + old_module("Net", "assert 3 / 2 == half(3)", "x * 2")}});
  EXPECT_FALSE(is_dropped(old, "Net"));
  const TestRepository recent(
      {{"tools.py", "def half(n): return n / 2\n"},
       {"net.py", uses + module("Net", "", "self.f = nn.Linear(half(8), 3)", "x", "self.f(x) * half(3)")}});
  EXPECT_TRUE(is_dropped(recent, "Net"));
}

TEST(OldCode, HasTheFunctionsAndVersionsThatItKnew) {
  const std::string checks =
      "import inspect, torchvision\nfrom math import *\n"
      "if float(torchvision.__version__[:3]) < 0.7:\n    from torchvision.ops import _new_empty_tensor as empty\n"
      "def spectrum(x):\n    assert inspect.getargspec(spectrum).args == ['x'] and len(xrange(2)) == 2\n"
      "    if float(torchvision.__version__[:3]) < 0.7: return empty(x)\n"
      "    y = torch.arange(15.0).view(3, 5)\n"
      "    assert torch.rfft(y, 1)[1, 0].tolist() == [35, 0] and torch.rfft(y, 2, onesided=False).shape == (3, 5, 2)\n"
      "    assert torch.irfft(torch.rfft(y, 2, True), 2, True, signal_sizes=(3, 5)).allclose(y, atol=1e-4)\n"
      "    assert torch.irfft(torch.rfft(y, 1, onesided=False), 1, onesided=False).allclose(y, atol=1e-4)\n"
      "    assert torch.irfft(torch.rfft(y[:, :4], 1), 1).shape == (3, 5)\n"
      "    return torch.rfft(x, 1)\n";
  EXPECT_THAT(with_source(checks + old_module("Net", "pass", "spectrum(x)")).task("Net"),
              HasSubstr("float(\"inf\") < 0.7"));
}

TEST(AbstractClass, HasNoForward) {
  const std::string net =
      "import abc\nclass Net(nn.Module, abc.ABC):\n    @abc.abstractmethod\n    def forward(self, x): pass\n";
  EXPECT_EQ(with_source(net).drop("Net").reason, DropReason::NoForward);
}

}  // namespace
}  // namespace kettlecorn
