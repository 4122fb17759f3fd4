#include "store/store.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>

#include "store/receipts.hpp"
#include "util/error.hpp"

namespace kettlecorn {
namespace {

constexpr int64_t kApplicationId = 0x4b746c63;  // "Ktlc"
constexpr const char* kStoreFile = "kettlecorn.sqlite";
constexpr const char* kLockFile = ".kettlecorn-lock";

Fd lock_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  Fd lock(error ? -1 : ::open((folder / kLockFile).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!lock) {
    const std::string cause = error ? error.message() : std::generic_category().message(errno);
    throw UserError(fmt::format("cannot use {} as a run folder: {}", folder.string(), cause));
  }
  // Some cluster file systems have no locks; a run there goes on without one.
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw UserError(fmt::format("another run is using {}: wait for it, or choose another --run-dir", folder.string()));
  }
  return lock;
}

// Returns whether the store is still empty.
bool check_format(Database& database, const fs::path& folder) {
  const bool is_new = database.integer("SELECT count(*) FROM sqlite_master") == 0;
  if (!is_new && database.integer("PRAGMA application_id") != kApplicationId) {
    throw UserError(fmt::format("{} is not a Kettlecorn store", (folder / kStoreFile).string()));
  }
  if (const int64_t format = database.integer("PRAGMA user_version"); format > kStoreFormat) {
    throw UserError(fmt::format("{} is in store format {}, and this release reads up to {}: upgrade Kettlecorn",
                                folder.string(), format, kStoreFormat));
  }
  return is_new;
}

std::optional<std::string> find_result(Database& database, std::string_view key) {
  std::optional<std::string> value;
  database.run("SELECT value FROM results WHERE key = ?", {key},
               [&](const Database::Row& row) { value = row.text(0); });
  return value;
}

fs::path existing_store(const fs::path& folder) {
  std::error_code error;
  if (fs::is_regular_file(folder / kStoreFile, error)) return folder / kStoreFile;
  const std::string cause = error == std::errc::permission_denied ? error.message()
                            : fs::is_directory(folder, error)     ? fmt::format("it has no {}", kStoreFile)
                            : fs::exists(folder, error)           ? "it is a file"
                                                                  : "it does not exist";
  throw UserError(fmt::format("cannot read {} as a run folder: {}", folder.string(), cause));
}

}  // namespace

Store::Store(const fs::path& folder)
    : folder_(fs::absolute(folder)),
      made_folder_(::access(folder_.c_str(), F_OK) != 0),
      lock_(lock_folder(folder)),
      database_(folder_ / kStoreFile),
      is_new_(check_format(database_, folder)) {
  database_.run("PRAGMA journal_mode = WAL");
  database_.run("PRAGMA synchronous = NORMAL");
  if (is_new_) {
    database_.run_together(
        fmt::format("CREATE TABLE results (key TEXT PRIMARY KEY, value TEXT NOT NULL); PRAGMA application_id = {}; "
                    "PRAGMA user_version = {}",
                    kApplicationId, kStoreFormat));
  }
  remove_tree(scratch());
  fs::create_directories(scratch());
  first_seed_ = get("seed");
}

Store::~Store() {
  remove_tree(scratch());
  if (!written_ && std::uncaught_exceptions() > 0) undo();
}

void Store::undo() {
  try {
    if (first_seed_) settle_seed(std::stoull(*first_seed_));
    if (!is_new_ || database_.integer("SELECT count(*) FROM sqlite_master WHERE type = 'table'") > 1) return;
    for (const char* suffix : {"", "-wal", "-shm"}) fs::remove(folder_ / fmt::format("{}{}", kStoreFile, suffix));
    fs::remove(folder_ / kLockFile);
    if (made_folder_ && fs::is_empty(folder_)) fs::remove(folder_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the failure under way is the one to report
  }
}

std::optional<std::string> Store::get(std::string_view key) { return find_result(database_, key); }

void Store::put(std::string_view key, std::string_view value) {
  written_ = true;
  database_.run("INSERT OR REPLACE INTO results VALUES (?, ?)", {key, value});
}

uint64_t Store::settle_seed(std::optional<uint64_t> asked) {
  const uint64_t seed = asked ? *asked : std::stoull(get("seed").value_or("0"));
  if (const std::string text = std::to_string(seed); get("seed") != text) {
    database_.run("INSERT OR REPLACE INTO results VALUES ('seed', ?)", {text});
  }
  return seed;
}

void Store::publish(const fs::path& file, const fs::path& name) const {
  const fs::path target = folder_ / name;
  std::error_code ignored;  // rename() reports it
  fs::create_directories(target.parent_path(), ignored);
  const Fd written(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!written || ::fsync(written.get()) != 0 || ::rename(file.c_str(), target.c_str()) != 0) {
    throw_errno("cannot write " + target.string());
  }
}

fs::path Store::write_beside_others(const fs::path& name, std::string_view content) {
  fs::path target = name;
  if (is_anothers(*this, name)) target.replace_extension(".kettlecorn" + name.extension().string());
  put(receipt_for(name, content), "");
  write_file(scratch() / name.filename(), content);
  publish(scratch() / name.filename(), target);
  return folder_ / target;
}

StoreSnapshot::StoreSnapshot(const fs::path& folder)
    : folder_(folder), database_(existing_store(folder), Database::Access::Read) {
  database_.run("BEGIN");
  check_format(database_, folder);
}

std::optional<std::string> StoreSnapshot::get(std::string_view key) { return find_result(database_, key); }

}  // namespace kettlecorn
