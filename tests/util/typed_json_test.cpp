#include "util/typed_json.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <set>

#include "util/names.hpp"

namespace kettlecorn {
namespace {

enum class Colour { Red, Blue };
constexpr auto enum_names(Colour) { return names_of<Colour>("red", "blue"); }

struct Refusal {
  std::string error;
  KC_FIELDS(error)
};

struct Branch {
  Colour colour = Colour::Red;
  std::optional<double> weight;
  std::map<std::string, std::pair<int, bool>> pairs;
  std::set<std::string> tags;
  std::vector<std::variant<Refusal, int, std::string, Branch>> children;
  KC_FIELDS(colour, weight, pairs, tags, children)
};

const Json kBranch = Json::parse(R"({"colour": "blue", "weight": 0.5, "pairs": {"a": [1, true]}, "tags": ["x"],
  "children": [{"error": "e"}, 3, "s", {"colour": "red", "weight": null, "pairs": {}, "tags": [], "children": []}]})");

TEST(TypedJson, WritesWhatItRead) {
  const auto branch = json_as<Branch>(kBranch);
  EXPECT_EQ(branch.colour, Colour::Blue);
  for (size_t i = 0; i < 4; ++i) EXPECT_EQ(branch.children.at(i).index(), i);
  EXPECT_EQ(json_of(branch), kBranch);
  EXPECT_EQ(json_as<double>("-inf"), -INFINITY);
}

TEST(TypedJson, OnlyAnOptionalMayBeMissing) {
  for (const auto& field : kBranch.items()) {
    Json json = kBranch;
    json.erase(field.key());
    if (field.key() == "weight") {
      EXPECT_FALSE(json_as<Branch>(json).weight);
    } else {
      EXPECT_THROW(json_as<Branch>(json), Json::exception) << field.key();
    }
  }
}

TEST(TypedJson, RefusesWrongTypes) {
  for (const char* change : {R"({"colour": "green"})", R"({"weight": []})", R"({"pairs": {"a": [1]}})",
                             R"({"pairs": []})", R"({"tags": "x"})", R"({"children": [{"error": 1}]})"}) {
    Json json = kBranch;
    json.update(Json::parse(change));
    EXPECT_THROW(json_as<Branch>(json), Json::exception) << change;
  }
  EXPECT_THROW(json_as<Branch>(7), Json::exception);
}

}  // namespace
}  // namespace kettlecorn
