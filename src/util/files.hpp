#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace kettlecorn {

namespace fs = std::filesystem;

// Each follows links, and is false for a path that cannot be examined.
bool is_present(const fs::path& path);
bool is_folder(const fs::path& path);
bool is_plain_file(const fs::path& path);

// False if a write fails; errno then says why.
bool write_all(int fd, std::string_view content);

// Throws a UserError that names the file and the cause.
std::string read_file(const fs::path& path);

// Writes aside, syncs and renames, so that `path` is never half written. Makes the folders above it.
void write_file(const fs::path& path, std::string_view content);

// $KETTLECORN_CACHE, or kettlecorn/ in the user's cache folder. It may not exist yet.
fs::path cache_folder();

// Removes a folder with all that it holds, whatever the permissions inside it. Follows no link and never throws.
void remove_tree(const fs::path& path);

// A private folder that is removed with this object.
class TempDir {
 public:
  explicit TempDir(const fs::path& parent = fs::temp_directory_path(), std::string_view prefix = "kettlecorn-");
  TempDir(TempDir&& other) noexcept;
  TempDir& operator=(TempDir&& other) noexcept;
  ~TempDir();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace kettlecorn
