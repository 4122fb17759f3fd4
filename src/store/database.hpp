#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <mutex>
#include <string>
#include <string_view>
#include <variant>

struct sqlite3;
struct sqlite3_stmt;

namespace kettlecorn {

// One SQLite file. Thread-safe: a statement runs alone, and is a transaction of its own.
class Database {
 public:
  using Value = std::variant<std::nullptr_t, int64_t, std::string_view>;

  // NULL reads as zero or as an empty string.
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t integer(int column) const;
    std::string text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  enum class Access : uint8_t { Write, Read };

  // To Read, the file must exist. It may be in use, or on a disk that cannot be written.
  explicit Database(std::filesystem::path file, Access access = Access::Write);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // Runs one statement with `values` for its question marks. `each` gets the rows, and may run other statements.
  void run(const std::string& sql, std::initializer_list<Value> values = {},
           const std::function<void(const Row&)>& each = {});
  // Several statements, all of them or none.
  void run_together(const std::string& script);
  bool has_table(std::string_view name);
  // The first column of the last row; zero if there is none.
  int64_t integer(const std::string& sql, std::initializer_list<Value> values = {});

 private:
  void check(int code) const;

  std::filesystem::path file_;
  sqlite3* handle_ = nullptr;
  std::recursive_mutex mutex_;
};

}  // namespace kettlecorn
