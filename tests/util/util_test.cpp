#include <gmock/gmock.h>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/parallel.hpp"
#include "util/process.hpp"
#include "util/text.hpp"
#include "util/text_file.hpp"

namespace kettlecorn {
namespace {

using testing::ElementsAre;

TEST(Text, SplitsLinesAsPeopleSaveThem) {
  EXPECT_THAT(split_lines("\xEF\xBB\xBFone\r\n\r\ntwo\n"), ElementsAre("one", "", "two"));
  EXPECT_THAT(split_lines(""), ElementsAre());
}

TEST(Text, ShortensBetweenCharacters) {
  EXPECT_EQ(shorten("aééé", 7), "aééé");
  EXPECT_EQ(shorten("aééé", 5), "a...");
  EXPECT_EQ(one_line(" a\n\t\x1b[0m b "), "a [0m b");
}

TEST(Hash, CountsBoundaries) { EXPECT_NE(hash_hex({"ab", "c"}), hash_hex({"a", "bc"})); }

TEST(JsonText, RefusesDeepNestingAndMendsBadText) {
  EXPECT_FALSE(parse_json(std::string(5000, '[') + std::string(5000, ']')));
  EXPECT_TRUE(parse_json('"' + std::string(5000, '[') + '"'));
  EXPECT_EQ(dump_json("a\xFF"), "\"a\xEF\xBF\xBD\"");
}

TEST(JsonText, ReadsAsTheLibraryDoes) {
  for (const char* text : {R"({"b": 1, "a": [{}, [], {"c": null}], "b": [true, -2, 1.5, 18446744073709551615]})", "[]",
                           R"("\u00e9")", "0"}) {
    EXPECT_EQ(dump_json(parse_json(text).value_or("refused")), Json::parse(text).dump());
  }
  std::string why;
  EXPECT_FALSE(parse_json("[1] 2", &why));
  EXPECT_THAT(why, testing::StartsWith("parse error at line 1, column 5"));
}

TEST(JsonText, ReadsAnObjectOfVeryManyKeys) {
  std::string text = "{";
  for (int i = 0; i < 500'000; ++i) text += '"' + std::to_string(i) + "\": 0, ";
  const Json object = parse_json(text + R"("0": 7})").value_or(Json());
  EXPECT_EQ(object.size(), 500'000U);
  EXPECT_EQ(object.front(), 7);
}

TEST(Files, WritesWholeAndNamesWhatIsMissing) {
  const TempDir folder;
  write_file(folder.path() / "a" / "b", "text");
  EXPECT_EQ(read_file(folder.path() / "a" / "b"), "text");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path() / "a"), {}), 1);
  EXPECT_THAT([&] { read_file(folder.path() / "c"); },
              testing::ThrowsMessage<UserError>(testing::HasSubstr("/c: No such file")));
}

TEST(TextFile, HasALimitEvenIfItHasNoSize) {
  const auto refused = [](const char* cause) { return testing::ThrowsMessage<UserError>(testing::HasSubstr(cause)); };
  const TempDir folder;
  write_file(folder.path() / "a", "a\r\n");
  EXPECT_EQ(read_text_file(folder.path() / "a", 3), "a\n");
  EXPECT_THAT([&] { read_text_file(folder.path() / "a", 2); }, refused("larger than the limit"));
  EXPECT_THAT([] { read_text_file("/dev/zero"); }, refused("limit of 16 MiB"));
  EXPECT_THAT([&] { read_text_file(folder.path() / "b"); }, refused("/b: No such file"));
  EXPECT_THAT([&] { read_text_file(folder.path()); }, refused("Is a directory"));
}

TEST(Parallel, VisitsEachIndexAndRethrows) {
  std::vector<int> visits(100);
  parallel_for(visits.size(), 4, [&](size_t index) { ++visits[index]; });
  EXPECT_THAT(visits, testing::Each(1));
  EXPECT_THROW(parallel_for(10, 2, [](size_t) { throw UserError("no"); }), UserError);
}

TEST(Process, CapturesOutputAndTimesOut) {
  const ProcessResult result = run_process({"sh", "-c", "echo out; echo err >&2; exit 3"}, 60);
  EXPECT_EQ(result.out + result.err, "out\nerr\n");
  EXPECT_EQ(result.status, 3);
  EXPECT_TRUE(run_process({"sleep", "60"}, 0.1).timed_out);
  EXPECT_THROW(run_process({"no-such-program"}, 1), UserError);
}

}  // namespace
}  // namespace kettlecorn
