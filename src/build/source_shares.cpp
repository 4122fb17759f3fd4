#include "build/source_shares.hpp"

#include <algorithm>

#include "spec/python_file.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/hash.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kUsualClasses = 53;  // a prime, so that no one shard always gets the first class
constexpr int64_t kBytesPerClass = 4000;
constexpr int64_t kMostClassesInArchive = 2000;  // most of a large one is not Python
constexpr size_t kMostSourcesWeighed = 10'000;   // every shard walks their folders

int64_t size_of(const fs::path& file) {
  std::error_code error;
  const uintmax_t size = fs::file_size(file, error);
  return error ? 0 : static_cast<int64_t>(size);
}

int64_t estimate_classes(const fs::path& path) {
  if (!is_folder(path)) {
    return 1 + std::min(size_of(path) / kBytesPerClass, kMostClassesInArchive);
  }
  int64_t bytes = 0;
  try {
    for (const fs::path& file : find_files(path, ".py")) bytes += size_of(path / file);
  } catch (const UserError&) {
    return 1;  // fetching it reports that later
  }
  return 1 + bytes / kBytesPerClass;
}

}  // namespace

SourceShares share_sources(const std::deque<Source>& sources, const TaskTables& tables, int64_t limit, Shard shard) {
  const bool weigh = shard.count > 1 && limit == 0 && sources.size() <= kMostSourcesWeighed;
  const bool few_named = std::ranges::count(sources, false, &Source::listed) <= Division::kPiecesPerShard;
  std::vector<ItemGroup> groups;
  std::string inputs = std::to_string(limit);
  for (const Source& source : sources) {
    // Only a shard that has read all the earlier sources knows which classes are the first N.
    const bool everywhere = limit > 0 || source.kind == Source::Kind::Tasks || (few_named && !source.listed);
    groups.push_back({source.kind == Source::Kind::Invalid ? 0 : kUsualClasses, everywhere});
    if (weigh && source.kind == Source::Kind::Path) groups.back().items = estimate_classes(source.location);
    if (source.kind == Source::Kind::Rows) groups.back().items = std::ssize(tables.at(groups.size() - 1).rows);
    inputs = hash_hex({inputs, source.label, source.version, std::to_string(source.stars), join(source.licenses, ","),
                       std::to_string(groups.back().items), everywhere ? "everywhere" : ""});
  }
  return {Division(shard, groups), inputs};
}

}  // namespace kettlecorn
