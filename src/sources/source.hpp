// What a user names as a source of code, and where the rows made from it say they came from.
#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace kettlecorn {

struct Provenance {
  std::string repo_name;
  std::string sha;
  std::string repo_link;
};

struct Source {
  enum class Kind : uint8_t {
    Path,     // a folder, a Python file or an archive
    Tasks,    // a folder of ready-made tasks
    Rows,     // those of a Parquet file that come from one repository; `version` is their digest
    Git,      // `version` is a branch, tag or commit
    Archive,  // at a URL
    Pypi,
    Invalid,      // `location` says why; it fails only when fetched, so that the other sources go on
    Requirement,  // a pure-Python package that another source imports; `version` is a specifier such as ">=1,<2"
  };

  Kind kind = Kind::Invalid;
  std::string label;  // as the user wrote it, less credentials
  std::string location;
  std::string version;
  std::string github_name;            // `owner/repo`, if it was given as such
  int64_t stars = 0;                  // as a list states them
  std::vector<std::string> licenses;  // likewise; those in the source's files are added
  bool listed = false;                // it was in a list, not on the command line
};

// A relative path is looked for in `folder` first, then in the working directory.
Source parse_source(std::string_view text, const std::filesystem::path& folder = {});

// The sources of a command line, with each list replaced by its entries and each source given once.
std::deque<Source> expand_sources(const std::vector<std::string>& arguments);

}  // namespace kettlecorn
