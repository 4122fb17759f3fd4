#include "store/database.hpp"

#include <fmt/core.h>
#include <sqlite3.h>
#include <unistd.h>

#include <memory>

#include "util/accident.hpp"
#include "util/error.hpp"

namespace kettlecorn {
namespace {

// A read-only connection needs the write-ahead log's files: it makes them and leaves them behind, or fails if it
// cannot.
int open_to_read(const std::filesystem::path& file, sqlite3** handle) {
  const std::filesystem::path path = std::filesystem::absolute(file);
  if (::access((path.string() + "-wal").c_str(), F_OK) == 0) {
    return sqlite3_open_v2(path.c_str(), handle, SQLITE_OPEN_READONLY, nullptr);
  }
  if (::access(path.c_str(), W_OK) == 0 && ::access(path.parent_path().c_str(), W_OK) == 0) {
    const int code = sqlite3_open_v2(path.c_str(), handle, SQLITE_OPEN_READWRITE, nullptr);
    return code == SQLITE_OK ? sqlite3_exec(*handle, "PRAGMA query_only = 1", nullptr, nullptr, nullptr) : code;
  }
  std::string uri = "file:";
  for (const unsigned char byte : path.string()) uri += fmt::format("%{:02x}", byte);
  return sqlite3_open_v2((uri + "?immutable=1").c_str(), handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr);
}

}  // namespace

int64_t Database::Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string Database::Row::text(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return data == nullptr ? std::string() : std::string(data, sqlite3_column_bytes(statement_, column));
}

Database::Database(std::filesystem::path file, Access access) : file_(std::move(file)) {
  const int code = access == Access::Read ? open_to_read(file_, &handle_) : sqlite3_open(file_.c_str(), &handle_);
  if (code != SQLITE_OK) {
    sqlite3_close(handle_);
    if (access == Access::Write) require_room(file_.parent_path());
    throw UserError(fmt::format("cannot open {}: {}", file_.string(), sqlite3_errstr(code)));
  }
  sqlite3_busy_timeout(handle_, 30'000);  // someone may be reading it with the sqlite3 shell
}

Database::~Database() { sqlite3_close(handle_); }

void Database::check(int code) const {
  if (code == SQLITE_OK || code == SQLITE_DONE) return;
  const std::string message = fmt::format("{}: {}", file_.string(), sqlite3_errmsg(handle_));
  if (code == SQLITE_NOTADB || code == SQLITE_CORRUPT) throw UserError(message + "; remove it to start afresh");
  if (code == SQLITE_CANTOPEN) require_room(file_.parent_path());  // SQLite does not say why
  if (code == SQLITE_FULL || code == SQLITE_IOERR) {
    throw InternalError(message + "; once the disk has room, the same command resumes");
  }
  throw InternalError(message);
}

void Database::run(const std::string& sql, std::initializer_list<Value> values,
                   const std::function<void(const Row&)>& each) {
  const std::scoped_lock lock(mutex_);
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(handle_, sql.c_str(), -1, &statement, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  int index = 0;
  for (const Value& value : values) {
    ++index;
    if (const auto* number = std::get_if<int64_t>(&value)) check(sqlite3_bind_int64(statement, index, *number));
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      check(
          sqlite3_bind_text64(statement, index, text->empty() ? "" : text->data(), text->size(), nullptr, SQLITE_UTF8));
    }
  }
  int code = sqlite3_step(statement);
  for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
    if (each) each(Row(statement));
  }
  check(code);
}

void Database::run_together(const std::string& script) {
  const std::scoped_lock lock(mutex_);
  try {
    check(sqlite3_exec(handle_, ("BEGIN;" + script + ";COMMIT").c_str(), nullptr, nullptr, nullptr));
  } catch (...) {
    sqlite3_exec(handle_, "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

bool Database::has_table(std::string_view name) {
  return integer("SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name = ?", {name}) > 0;
}

int64_t Database::integer(const std::string& sql, std::initializer_list<Value> values) {
  int64_t result = 0;
  run(sql, values, [&](const Row& row) { result = row.integer(0); });
  return result;
}

}  // namespace kettlecorn
