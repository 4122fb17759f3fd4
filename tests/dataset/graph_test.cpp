#include "dataset/graph.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "worker/pool.hpp"

namespace kettlecorn {
namespace {

struct Module {
  const char* layer;
  const char* forward;
  const char* shape = "3, 8";
};

GraphHashes hash_of(const Module& module) {
  static Pool pool(WorkerSettings::from_environment(), {"graph"});
  const std::string source = fmt::format(R"(
import torch
from torch import nn
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.f = {}
    def forward(self, x):
        {}
def get_inputs(): return [torch.rand({})]
def get_init_inputs(): return []
)",
                                         module.layer, module.forward, module.shape);
  Worker worker = pool.spawn();
  return trace_graph(worker, source, "Model", 120).value().hashes;
}

enum class Alike : uint8_t { Wholly, InOutline, InOperators, No };

TEST(Graph, SeesThroughSpellingAndSizesButNotMeaning) {
  struct Case {
    Alike alike;
    Module first;
    Module second;
  };
  const char* call = "return self.f(x)";
  const std::vector<Case> cases = {
      {Alike::Wholly,
       {"nn.Linear(8, 8)", "return x + self.f(x).relu()"},
       {"nn.Linear(10**6, 10**6)", "x.exp(); y = self.f(x); y.relu_(); return y + x", "10**6, 10**6"}},
      {Alike::Wholly, {"nn.GroupNorm(2, 8)", call, "3, 8, 5"}, {"nn.GroupNorm(4, 64)", call, "9, 64, 7"}},
      {Alike::Wholly, {"nn.LSTM(8, 4)", call, "3, 2, 8"}, {"nn.LSTM(16, 9)", call, "5000, 4, 16"}},
      {Alike::InOutline, {"nn.Linear(8, 4)", call}, {"nn.Linear(8, 4)", call, "3, 5, 8"}},
      {Alike::InOutline, {"nn.Conv1d(8, 4, 3)", call, "3, 8, 9"}, {"nn.Conv1d(8, 4, 5)", call, "3, 8, 9"}},
      {Alike::InOutline, {"0", "return x.softmax(0)"}, {"0", "return x.softmax(1)"}},
      {Alike::InOutline, {"0", "return x * 2"}, {"0", "return x * 3"}},
      {Alike::InOutline,
       {"0", "a, b = x.chunk(2, -1); return a * b.sigmoid()"},
       {"0", "y = x.view(3, 2, 4); return y[:, 0] * y[:, 1:][:, 0].sigmoid()"}},
      {Alike::InOperators, {"0", "a, b = x.chunk(2, -1); return a * b.sigmoid()"}, {"0", "return x * x.sigmoid()"}},
      {Alike::InOperators, {"0", "return x.exp() - x"}, {"0", "return x - x.exp()"}},
      {Alike::No, {"nn.Conv1d(8, 4, 3)", call, "3, 8, 9"}, {"nn.ConvTranspose1d(8, 4, 3)", call, "3, 8, 9"}},
      {Alike::No, {"0", "y = x + 1; y[0].exp_(); return y"}, {"0", "y = x + 1; y[0].sin_(); return y"}},
  };
  for (const Case& each : cases) {
    SCOPED_TRACE(fmt::format("{}: {}", each.first.layer, each.first.forward));
    const GraphHashes first = hash_of(each.first);
    const GraphHashes second = hash_of(each.second);
    EXPECT_EQ(first.detailed == second.detailed, each.alike <= Alike::Wholly);
    EXPECT_EQ(first.outline == second.outline, each.alike <= Alike::InOutline);
    EXPECT_EQ(first.operators == second.operators, each.alike <= Alike::InOperators);
  }
}

}  // namespace
}  // namespace kettlecorn
