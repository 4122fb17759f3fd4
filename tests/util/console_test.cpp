#include "util/console.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "util/json.hpp"
#include "util/table.hpp"

namespace kettlecorn {
namespace {

TEST(Printable, KeepsTextAndEscapesTheRest) {
  EXPECT_EQ(printable("é漢😀 a\\b"), "é漢😀 a\\b");
  EXPECT_EQ(printable("a\tb\r\n"), "a\\x09b\\x0d\\x0a");
  EXPECT_EQ(printable("a\tb\r\n", true), "a\tb\\x0d\n");
}

TEST(Printable, EscapesBytesThatAreNotUtf8) {
  EXPECT_EQ(printable("\x9b"), "\\x9b");
  EXPECT_EQ(printable("\xc0\x9b"), "\\xc0\\x9b");           // an overlong escape character
  EXPECT_EQ(printable("\xed\xa0\x80"), "\\xed\\xa0\\x80");  // a surrogate
  EXPECT_EQ(printable("\xe6\xbc"), "\\xe6\\xbc");           // cut short
}

TEST(Printable, LeavesJsonItsValue) {
  const Json value = {{"message", "a\x1b[2J\x7f\xc2\x9b\xe2\x80\xa8\xef\xbb\xbf\n"}};
  const std::string shown = printable(dump_json(value), true);
  EXPECT_EQ(shown, R"({"message":"a\u001b[2J\u007f\u009b\u2028\ufeff\n"})");
  EXPECT_EQ(parse_json(shown), value);
}

TEST(Printable, KeepsATablesCellOnItsLine) {
  EXPECT_EQ(format_table({{"a\nb", "1"}, {"c", "2"}}), "a\\x0ab  1\nc       2\n");
}

TEST(StandardStreamsDeathTest, EscapeACharacterThatIsWrittenInPieces) {
  const auto write = [] {
    escape_standard_streams();
    for (const char byte : std::string_view("\xc2\x9b\xe6\xbc\xa2\x1b\n")) fmt::print(stderr, "{}", byte);
    std::_Exit(0);
  };
  EXPECT_EXIT(write(), testing::ExitedWithCode(0), testing::Eq("\\u009b漢\\x1b\n"));
}

}  // namespace
}  // namespace kettlecorn
