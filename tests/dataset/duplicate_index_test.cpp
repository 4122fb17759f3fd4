#include "dataset/duplicate_index.hpp"

#include <gtest/gtest.h>

#include "../syntax/shared_parser.hpp"
#include "util/hash.hpp"

namespace kettlecorn {
namespace {

constexpr std::string_view kTask = R"(
import torch
import torch.nn as nn
class Model(nn.Module):
    """Scales a layer."""
    def __init__(self, features: int, scale: float = 2.0):
        super(Model, self).__init__()
        self.layer = nn.Linear(features, out_features=features)
        self.scale = scale
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.layer(x) * self.scale)
size = 4096
def get_inputs():
    return [torch.rand(size, size)]
)";

constexpr std::string_view kDisguised = R"(
import torch as T
from torch.nn import Linear as Dense, Module
class Net(Module):
  def __init__(me, out_features, k=3):  # nothing to see
    super().__init__()
    me.fc = Dense(out_features,
                  out_features=out_features)
    me.k = k
  def forward(me, t): return (T.relu(me.fc(t)*me.k))
def get_inputs():
  t = T.randn(3, 8)
  return [t]
)";

Sketch sketch_of(std::string_view source) {
  return sketch_text(shared_parser().parse_valid(source)).value_or(Sketch{});
}

Sketch random_sketch(uint64_t seed) {
  Sketch sketch{};
  for (size_t i = 0; i < sketch.size(); ++i) sketch[i] = static_cast<uint16_t>(hash64(std::to_string(i), seed));
  return sketch;
}

Sketch with_changes(Sketch sketch, size_t count) {
  for (size_t i = 0; i < count; ++i) ++sketch[i * 5];
  return sketch;
}

TEST(Sketch, NamesLayoutImportsAndSizesHideNothing) {
  EXPECT_NE(sketch_of(kTask), Sketch{});
  EXPECT_EQ(sketch_of(kTask), sketch_of(kDisguised));
}

TEST(Sketch, AnotherOperatorInASmallTaskCounts) {
  std::string other(kTask);
  other.replace(other.find("relu"), 4, "tanh");
  EXPECT_LT(similarity(sketch_of(kTask), sketch_of(other)), 0.85);
  EXPECT_GT(similarity(sketch_of(kTask), sketch_of(other)), 0.5);
}

TEST(Sketch, AFileThatDefinesNothingHasNone) { EXPECT_FALSE(sketch_text(shared_parser().parse_valid("x = 1\n"))); }

TEST(DuplicateIndex, MatchesByGraphOrByTextWithTheSameOperators) {
  DuplicateIndex known(2, 0.9);
  known.add(7, {11, random_sketch(1), 5});
  known.add(8, {0, std::nullopt, 0});
  const auto found = [&](const Signature& signature) {
    const auto match = known.find(signature).value_or(DuplicateIndex::Match{-1, false});
    return std::pair<int, bool>(match.number, match.by_graph);
  };
  EXPECT_EQ(found({11, random_sketch(2), 6}), std::pair(7, true));
  EXPECT_EQ(found({12, with_changes(random_sketch(1), 12), 5}), std::pair(7, false));
  EXPECT_FALSE(known.find({12, with_changes(random_sketch(1), 13), 5}));
  EXPECT_FALSE(known.find({12, random_sketch(1), 6}));
  EXPECT_FALSE(known.find({0, std::nullopt, 0}));
}

TEST(DuplicateIndex, FindsEachAmongMany) {
  constexpr int kCount = 5000;
  DuplicateIndex known(kCount, 0.9);
  for (int i = 0; i < kCount; ++i) {
    ASSERT_FALSE(known.find({0, random_sketch(i)}));
    known.add(i, {0, random_sketch(i)});
  }
  for (int i = 0; i < kCount; ++i) {
    ASSERT_EQ(known.find({0, with_changes(random_sketch(i), 12)}).value_or(DuplicateIndex::Match{-1, false}).number, i);
  }
}

}  // namespace
}  // namespace kettlecorn
