#include "util/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "util/error.hpp"
#include "util/fd.hpp"
#include "util/hash.hpp"

namespace kettlecorn {
namespace {

void unlock_folders(const fs::path& folder) {
  std::error_code error;
  if (!fs::is_directory(fs::symlink_status(folder, error))) return;
  fs::permissions(folder, fs::perms::owner_all, error);
  for (fs::directory_iterator it(folder, error), end; it != end; it.increment(error)) unlock_folders(it->path());
}

}  // namespace

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_plain_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool write_all(int fd, std::string_view content) {
  while (!content.empty()) {
    const ssize_t count = ::write(fd, content.data(), content.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) content.remove_prefix(count);
  }
  return true;
}

std::string read_file(const fs::path& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string content;
  std::array<char, 1 << 16> chunk{};
  while (file) {
    const ssize_t count = ::read(file.get(), chunk.data(), chunk.size());
    if (count == 0) return content;
    if (count < 0 && errno != EINTR) break;
    if (count > 0) content.append(chunk.data(), count);
  }
  const std::string cause = std::generic_category().message(errno);
  throw UserError(fmt::format("cannot read {}: {}", path.string(), cause));
}

void write_file(const fs::path& path, std::string_view content) {
  std::error_code ignored;  // open() reports it
  fs::create_directories(path.parent_path(), ignored);
  // Processes on other machines, or in other containers, may have our id and write in the same folder.
  const fs::path aside = path.parent_path() / fmt::format(".{:016x}.part", random_seed());
  const Fd file(::open(aside.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file && write_all(file.get(), content) && ::fsync(file.get()) == 0 &&
      ::rename(aside.c_str(), path.c_str()) == 0) {
    return;
  }
  const int cause = errno;
  ::unlink(aside.c_str());
  errno = cause;
  throw_errno("cannot write " + path.string());
}

fs::path cache_folder() {
  for (const auto& [variable, suffix] : {std::pair{"KETTLECORN_CACHE", ""}, std::pair{"XDG_CACHE_HOME", "kettlecorn"},
                                         std::pair{"HOME", ".cache/kettlecorn"}}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') return fs::absolute(value) / suffix;
  }
  return fs::temp_directory_path() / fmt::format("kettlecorn-cache-{}", ::getuid());
}

void remove_tree(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (!error) return;
  unlock_folders(path);
  fs::remove_all(path, error);
}

TempDir::TempDir(const fs::path& parent, std::string_view prefix) {
  std::string pattern = (fs::absolute(parent) / prefix).string() + "XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw_errno("cannot make a folder in " + parent.string());
  path_ = pattern;
}

TempDir::TempDir(TempDir&& other) noexcept : path_(std::exchange(other.path_, {})) {}

TempDir& TempDir::operator=(TempDir&& other) noexcept {
  std::swap(path_, other.path_);
  return *this;
}

TempDir::~TempDir() {
  if (!path_.empty()) remove_tree(path_);
}

}  // namespace kettlecorn
