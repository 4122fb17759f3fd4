#include <gmock/gmock.h>

#include <numeric>
#include <random>

#include "executor/exercise.hpp"
#include "executor/samples.hpp"

namespace kettlecorn::executor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string replaced(std::string_view text, std::string_view from, std::string_view to) {
  std::string result(text);
  return result.replace(result.find(from), from.size(), to);
}

TEST(ExecutorParser, ReadsTypesAttributesAndTheAuthorsLine) {
  const Module module = parse_module(samples::kDouble);
  EXPECT_THAT(module.kernel().parameters, ElementsAre("x", "out", "n"));
  EXPECT_EQ(module.kernel().where.line, 3);
  const Operation& load = module.kernel().body.front().operations.at(11);
  EXPECT_THAT(load.operands, ElementsAre("5", "mask"));
  EXPECT_EQ(load.attribute("evictionPolicy"), "evict_last");
  EXPECT_TRUE(load.last_type().pointee().is(Scalar::f32));
  EXPECT_THAT(load.last_type().shape, ElementsAre(4));
  EXPECT_EQ(load.where.file, "/src/double.py");
  EXPECT_EQ(load.where.line, 5);
}

TEST(ExecutorParser, NamesTheLineOfBadText) {
  EXPECT_THAT([] { parse_module(replaced(samples::kDouble, "16xf32", "12xf32")); },
              ThrowsMessage<InvalidKernel>(HasSubstr("line 4 of the IR: a tensor's dimension is not a power of two")));
  EXPECT_THAT([] { parse_module(""); }, ThrowsMessage<InvalidKernel>(HasSubstr("no function")));
  std::string deep;
  for (int i = 0; i < 10000; ++i) deep += "module {\n";
  EXPECT_THAT([&] { parse_module(deep); }, ThrowsMessage<InvalidKernel>(HasSubstr("nested too deeply")));
}

TEST(ExecutorFlow, AnUnknownOperationOnAPointerMayLoadAndStore) {
  const Module module = parse_module(replaced(samples::kDouble, "tt.load", "tt.novel"));
  const std::vector<Flow> flows = analyse_flow(module);
  ASSERT_EQ(flows.size(), 2);
  EXPECT_EQ(flows[0].target, 0);
  EXPECT_THAT(flows[1].sources, ElementsAre(0));
  EXPECT_THAT([&] { decode(module, portable_routines()); }, ThrowsMessage<Unsupported>("tt.novel"));
}

TEST(ExecutorLaunch, GivesOneResultOnEveryInstructionSetAndNumberOfThreads) {
  constexpr size_t kSize = 50'001;
  std::vector<float> x(kSize);
  std::iota(x.begin(), x.end(), 0.0F);
  for (const Routines* routines : available_routines()) {
    for (const int threads : {1, 3}) {
      std::vector<float> out(kSize);
      std::vector<Argument> arguments{tensor_argument(x), tensor_argument(out), {.value = kSize}};
      const Program program = decode(parse_module(samples::kDouble), *routines);
      launch(program, arguments, {.grid = {kSize / 16 + 1, 1, 1}, .threads = threads});
      EXPECT_EQ(arguments[1].written, kSize * sizeof(float));
      EXPECT_TRUE(std::ranges::equal(x, out, [](float in, float result) { return result == 2 * in; }));

      arguments[2].value = 2 * kSize;
      try {
        launch(program, arguments, {.grid = {kSize / 8, 1, 1}, .threads = threads});
        ADD_FAILURE() << "it read past the end";
      } catch (const Fault& fault) {
        EXPECT_EQ(fault.site.program, (ProgramId{kSize / 16, 0, 0}));
      }
    }
  }
}

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words{""};
  for (const char c : text) {
    words.back() += c;
    if (std::string_view(" \n<(x").find(c) != std::string_view::npos) words.emplace_back();
  }
  return words;
}

// Swaps words for others of their kind, so that much of the damage gets past the parser.
std::string mutated(std::string_view text, const std::vector<std::string>& vocabulary, std::mt19937& random) {
  std::vector<std::string> words = words_of(text);
  for (auto changes = 1 + random() % 2; changes > 0; --changes) {
    std::string& word = words[random() % words.size()];
    const std::string* other = &vocabulary[random() % vocabulary.size()];
    for (int tries = 0; tries < 50 && (*other)[0] != word[0]; ++tries)
      other = &vocabulary[random() % vocabulary.size()];
    word = random() % 8 == 0 ? std::string(random() % 2, static_cast<char>(random())) : *other;
  }
  return std::accumulate(words.begin(), words.end(), std::string());
}

TEST(ExecutorLaunch, SurvivesDamagedKernels) {
  constexpr size_t kJustEnough = 134;  // for the samples, so that some damage leads out of bounds
  const std::vector<const Routines*> sets = available_routines();
  std::vector<std::string> vocabulary;
  for (const std::string_view sample : samples::kAll) {
    for (const Routines* routines : sets) ASSERT_EQ(exercise(sample, *routines, kJustEnough), Ending::finished);
    std::ranges::copy(words_of(sample), std::back_inserter(vocabulary));
  }
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::array<int, 4> endings{};
  for (size_t round = 0; round < 900; ++round) {
    const std::string text = mutated(samples::kAll[round % samples::kAll.size()], vocabulary, random);
    ++endings[static_cast<size_t>(exercise(text, *sets[random() % sets.size()], kJustEnough))];
  }
  EXPECT_THAT(endings, testing::Each(testing::Gt(0)));
}

}  // namespace
}  // namespace kettlecorn::executor
