#pragma once

#include <cstdint>

#include "util/process.hpp"

namespace kettlecorn {

// What one source may cost. Past a limit the source is refused, with a message that names the limit.
struct SourceLimits {
  uint64_t archive_bytes = uint64_t{2} << 30;   // a download, a git pack, or an archive on disk
  uint64_t unpacked_bytes = uint64_t{8} << 30;  // all entries, whether kept or not
  uint64_t kept_bytes = uint64_t{1} << 30;      // the text files that are written to disk
  uint64_t entries = 200'000;                   // and as many folders, which an archive need not list
  uint64_t index_bytes = uint64_t{64} << 20;    // a zip's list of entries, which is read whole
  uint64_t name_bytes = 1024;                   // an entry's path
  uint64_t depth = 64;                          // folders in an entry's path
  uint64_t file_bytes = uint64_t{16} << 20;     // a larger file is left out, and the source goes on
};

// Lists may name lists, this many deep.
inline constexpr int kMaxListDepth = 8;
inline constexpr uint64_t kMaxListBytes = uint64_t{256} << 20;
inline constexpr uint64_t kMaxRequirementBytes = uint64_t{32} << 20;  // of the download
inline constexpr double kMaxFetchSeconds = 1800;

// Runs a program that fetches, within the time limit. Where util-linux is installed, it can neither outlive us nor
// write a file past `archive_bytes`.
ProcessResult run_limited(std::vector<std::string> command, const Environment& environment);

}  // namespace kettlecorn
