#include "sources/archive.hpp"

#include <gmock/gmock.h>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/process.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {
namespace {

using testing::HasSubstr;
using Names = std::vector<std::string>;

Names numbered(int count, const std::string& rest) {
  Names names;
  names.reserve(count);
  for (int number = 0; number < count; ++number) names.push_back(std::to_string(number) + rest);
  return names;
}

// libarchive's writer would need more libraries than its reader.
constexpr const char* kPack = R"(
import io, sys, tarfile, zipfile
file, size, *names = sys.argv[1:]
text = b"#" * int(size)
is_zip = file.endswith(".zip")
with zipfile.ZipFile(file, "w") if is_zip else tarfile.open(file, "w:gz" if file.endswith(".tgz") else "w") as archive:
    for name in names:
        entry = tarfile.TarInfo(name)
        entry.size = len(text)
        archive.writestr(name, text) if is_zip else archive.addfile(entry, io.BytesIO(text))
)";

// Why an archive of these files is refused; empty if it is not.
std::string refusal(const char* name, const Names& files, const SourceLimits& limits, size_t bytes = 0) {
  const TempDir folder;
  const fs::path file = folder.path() / name;
  Names command = {WorkerSettings::from_environment().python, "-c", kPack, file, std::to_string(bytes)};
  command.insert(command.end(), files.begin(), files.end());
  EXPECT_EQ(run_process(command, 60).err, "");
  try {
    unpack_archive(file, folder.path() / "files", limits);
    EXPECT_EQ(read_file(folder.path() / "files" / files.back()), std::string(bytes, '#'));
    return "";
  } catch (const UserError& error) {
    return error.what();
  }
}

TEST(Archive, CountsTheFoldersThatItDoesNotList) {
  EXPECT_EQ(refusal("a.tgz", numbered(3, "/a/a/x.py"), {.entries = 9}), "");
  EXPECT_THAT(refusal("a.tgz", numbered(4, "/a/a/x.py"), {.entries = 9}), HasSubstr("limit of 9 folders"));
}

TEST(Archive, CountsHeadersAndNames) {
  EXPECT_THAT(refusal("a.tgz", numbered(9, ".bin"), {.unpacked_bytes = 4096}), HasSubstr("limit of 4 KiB"));
  EXPECT_THAT(refusal("a.tgz", {std::string(1025, 'a')}, {}), HasSubstr("limit of 1024 bytes"));
}

TEST(Archive, LimitsAZipsIndexAndNotWhatFollows) {
  const SourceLimits limits = {.index_bytes = 256 << 10};
  EXPECT_THAT(refusal("a.zip", numbered(500, std::string(900, 'a')), limits), HasSubstr("limit of 256 KiB"));
  EXPECT_EQ(refusal("a.tar", {"skipped.bin", "a.py", "b.py"}, limits, 1 << 20), "");
}

TEST(Archive, LimitsItsOwnSizeAndItsText) {
  EXPECT_THAT(refusal("a.tar", {"a.py"}, {.archive_bytes = 1024}, 1000), HasSubstr("limit of 1 KiB"));
  EXPECT_EQ(refusal("a.zip", {"a.bin", "a.py"}, {.kept_bytes = 1024}, 1000), "");
  EXPECT_THAT(refusal("a.zip", {"a.py", "b.py"}, {.kept_bytes = 1024}, 1000), HasSubstr("1 KiB of text files"));
}

}  // namespace
}  // namespace kettlecorn
