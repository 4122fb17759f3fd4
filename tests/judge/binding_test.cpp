#include "judge/binding.hpp"

#include <gmock/gmock.h>

#include <map>

namespace kettlecorn {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

Weight random_weight(const std::string& name, const Shape& shape, int64_t values) {
  return {name, name, "parameter", shape, "float32", false, static_cast<uint64_t>(values), values};
}

Weight constant_weight(const std::string& name, int64_t value, const std::string& kind = "parameter") {
  return {.name = name,
          .same_as = name,
          .kind = kind,
          .shape = {8},
          .dtype = "float32",
          .constant = true,
          .digest = static_cast<uint64_t>(value),
          .unordered_digest = value,
          .perturbed = true};
}

std::map<std::string, std::string> places(const std::vector<Weight>& reference, const std::vector<Weight>& candidate) {
  std::map<std::string, std::string> found;
  for (const auto& pair : bind_weights(reference, candidate).pairs) found[pair.reference.name] = pair.candidate;
  return found;
}

TEST(Binding, PrefersNamesToValuesAndValuesToOrder) {
  const std::vector reference = {random_weight("a", {4}, 1), random_weight("b", {4}, 2)};
  EXPECT_THAT(places(reference, {random_weight("b", {4}, 1), random_weight("a", {4}, 2)}),
              ElementsAre(Pair("a", "a"), Pair("b", "b")));
  EXPECT_THAT(places(reference, {random_weight("x", {4}, 2), random_weight("y", {4}, 1)}),
              ElementsAre(Pair("a", "y"), Pair("b", "x")));
  EXPECT_THAT(
      places(reference, {random_weight("x", {4}, 7), random_weight("spare", {5}, 8), random_weight("y", {4, 1}, 9)}),
      ElementsAre(Pair("a", "x"), Pair("b", "y")));
}

TEST(Binding, FollowsValuesWhenANameHasANewMeaning) {
  EXPECT_THAT(places({random_weight("bias", {4}, 2), random_weight("layer.bias", {4}, 1)},
                     {random_weight("bias", {4}, 1), random_weight("extra", {4}, 2)}),
              ElementsAre(Pair("bias", "extra"), Pair("layer.bias", "bias")));
}

TEST(Binding, TellsEqualConstantsApart) {
  EXPECT_THAT(places({constant_weight("bn.weight", 1), constant_weight("bn.running_var", 1, "buffer")},
                     {constant_weight("variance", 1, "buffer"), constant_weight("gamma", 1)}),
              ElementsAre(Pair("bn.running_var", "variance"), Pair("bn.weight", "gamma")));
}

TEST(Binding, LeavesATransposedCopyAndATableAlone) {
  Weight transposed = random_weight("w", {4, 4}, 1);
  transposed.digest = 2;
  Weight table = random_weight("table", {9}, 3);
  table.kind = "buffer";
  const Binding binding = bind_weights({random_weight("w", {4, 4}, 1), table}, {transposed, table});
  EXPECT_THAT(binding.pairs, IsEmpty());
  EXPECT_THAT(binding.unbound, IsEmpty());
}

TEST(Binding, FillsTiedWeightsAndNamesWhatIsMissing) {
  Weight tied = random_weight("head", {4}, 1);
  tied.same_as = "embedding";
  const std::vector reference = {random_weight("embedding", {4}, 1), tied, random_weight("lost", {3}, 2)};
  const std::vector candidate = {random_weight("embedding", {4}, 1), random_weight("head", {4}, 5)};
  EXPECT_THAT(places(reference, candidate), ElementsAre(Pair("embedding", "embedding"), Pair("head", "head")));
  EXPECT_THAT(bind_weights(reference, candidate).unbound, ElementsAre(testing::Field(&Weight::name, "lost")));
}

}  // namespace
}  // namespace kettlecorn
