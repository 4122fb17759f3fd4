#include "sources/source.hpp"

#include <gtest/gtest.h>

#include "util/files.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

using Kind = Source::Kind;
using Texts = std::vector<std::string>;

Texts listed(const std::string& name, const std::string& content) {
  const TempDir folder;
  write_file(folder.path() / name, content);
  Texts found;
  for (const Source& source : expand_sources({folder.path() / name})) {
    found.push_back(replace_all(source.location, folder.path().string(), "") + "|" + source.version);
  }
  return found;
}

TEST(ParseSource, SplitsAUrlFromItsRef) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"https://example.org/a/b.git", "https://example.org/a/b.git", ""},
      {"git+https://me@example.org/a/b@feature/x", "https://me@example.org/a/b", "feature/x"},
      {"https://example.org/a/b/tree/v1", "https://example.org/a/b", "v1"},
      {"git@example.org:a/b.git#v2", "git@example.org:a/b.git", "v2"}};
  for (const auto& [text, url, ref] : cases) {
    const Source source = parse_source(text);
    EXPECT_EQ(std::tuple(source.kind, source.location, source.version), std::tuple(Kind::Git, url, ref));
  }
  EXPECT_EQ(parse_source("https://example.org/a.tar.gz?x=1").kind, Kind::Archive);
  EXPECT_EQ(parse_source("https://me:secret@example.org/a").label, "https://example.org/a");
}

TEST(ParseSource, RefusesWhatGitOrAnIndexWouldMisread) {
  for (const char* text : {"gh:a", "gh:a/b/c", "gh:../b", "gh:a/b@--upload-pack=x", "gh:a/b@x:y", "-o@host:path",
                           "pypi:", "pypi:a>=1", "pypi:../a", "pypi:a==latest", "ext::sh -c x", ""}) {
    EXPECT_EQ(parse_source(text).kind, Kind::Invalid) << text;
  }
}

TEST(SourceList, IsReadAsPeopleSaveIt) {
  const Texts expected = {"a-b|1.0", "c|"};
  EXPECT_EQ(listed("l.txt", "\xef\xbb\xbf# mine\r\n\r\n  PyPI: A_b == 1.0 \t# why\r\n\"pypi:c\"\xc2\xa0\r\npypi:c"),
            expected);
  EXPECT_EQ(listed("L.TXT", "pypi:a-b==1.0\rpypi:c\r"), expected);
  EXPECT_EQ(listed("l.json", "\xef\xbb\xbf// mine\n[\"pypi:a.b==1.0\", {\"source\": \"pypi:c\"}]"), expected);
  std::string wide = "\xff\xfe";
  for (const char c : std::string("pypi:a-b==1.0\r\npypi:c\r\n")) wide += {c, '\0'};
  EXPECT_EQ(listed("l.txt", wide), expected);
}

TEST(SourceList, ABadEntryCostsOnlyItself) {
  EXPECT_EQ(listed("l.txt", "pypi:a\nnowhere\nl.txt\n."),
            (Texts{"a|", "no such file or folder (/l.txt, line 2)|", "|"}));
  EXPECT_EQ(listed("l.json", R"([7, "pypi:a"])"), (Texts{"entry 1: expected a string or an object|", "a|"}));
  EXPECT_EQ(listed("l.json", "{}"), Texts{"expected a JSON array of sources|"});
  EXPECT_EQ(listed("l.txt", "# nothing\n"), Texts{"the list is empty|"});
  EXPECT_TRUE(contains(listed("l.json", std::string(100'000, '['))[0], "limit of 8 levels"));
}

TEST(SourceList, HasLimitsOnNestingAndSize) {
  const TempDir folder;
  const auto list = [&](int depth) { return folder.path() / (std::to_string(depth) + ".txt"); };
  for (int depth = 0; depth < 8; ++depth) write_file(list(depth), list(depth + 1).string());
  write_file(list(8), "pypi:a");
  EXPECT_EQ(expand_sources({list(1)}).at(0).kind, Kind::Pypi);
  EXPECT_EQ(expand_sources({list(0)}).at(0).location, "lists nest deeper than the limit of 8");
  fs::resize_file(list(8), 257 << 20);
  EXPECT_EQ(expand_sources({list(8)}).at(0).location, "the list is larger than the limit of 256 MiB");
}

TEST(SourceList, ReadsPopcornKernelsRecords) {
  const TempDir folder;
  write_file(folder.path() / "repos.json", R"([{"sha": "abc123", "licenses": ["MIT"], "stars": 7.0, "repo_name": "a/b"},
                                               {"sha": null, "licenses": null, "stars": NaN, "repo_name": "c/d"},])");
  const std::deque<Source> sources = expand_sources({folder.path() / "repos.json"});
  ASSERT_EQ(sources.size(), 2);
  EXPECT_EQ(std::tuple(sources[0].github_name, sources[0].version, sources[0].stars, sources[0].licenses),
            std::tuple("a/b", "abc123", 7, Texts{"MIT"}));
  EXPECT_EQ(sources[1].kind, Kind::Git);
}

}  // namespace
}  // namespace kettlecorn
