// A run folder and its SQLite store.
//
// Every result is committed as it arrives, to a write-ahead log, and files are renamed into place when they are whole.
// So there is no orderly shutdown to get right: Ctrl-C and kill -9 both lose only the jobs in flight. The lock is the
// kernel's, and ends with the process.
#pragma once

#include <atomic>
#include <optional>
#include <string>
#include <string_view>

#include "store/database.hpp"
#include "util/fd.hpp"
#include "util/files.hpp"

namespace kettlecorn {

inline constexpr int64_t kStoreFormat = 1;

class Store {
 public:
  // Makes the folder if need be. Throws a UserError if another run has it, or a later release wrote it.
  explicit Store(const fs::path& folder);
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;
  // A command that fails before its first put() leaves the seed as it was, and no store or folder that it made.
  ~Store();

  const fs::path& folder() const { return folder_; }
  // For files that are not yet whole. It is emptied when the store is opened and closed.
  fs::path scratch() const { return folder_ / ".kettlecorn-scratch"; }
  Database& database() { return database_; }

  std::optional<std::string> get(std::string_view key);
  void put(std::string_view key, std::string_view value);

  // The seed that was asked for, or else the one that this run used before, or else zero.
  uint64_t settle_seed(std::optional<uint64_t> asked);

  // Syncs a finished file from scratch() and renames it to `name` in the run folder.
  void publish(const fs::path& file, const fs::path& name) const;
  // Writes a file into a folder that other tools write to. If `name` is there and is not as we left it, it stays, and
  // `x.json` becomes `x.kettlecorn.json`. Returns the path.
  fs::path write_beside_others(const fs::path& name, std::string_view content);

 private:
  void undo();

  fs::path folder_;
  bool made_folder_;
  Fd lock_;
  Database database_;
  bool is_new_;
  std::optional<std::string> first_seed_;
  std::atomic<bool> written_ = false;
};

// A store as it was when this was made. It takes no lock and changes nothing, so a run may go on meanwhile.
class StoreSnapshot {
 public:
  // Throws a UserError if the folder has no store, or a later release wrote it.
  explicit StoreSnapshot(const fs::path& folder);

  const fs::path& folder() const { return folder_; }
  Database& database() { return database_; }
  bool has_table(std::string_view name) { return database_.has_table(name); }
  std::optional<std::string> get(std::string_view key);

 private:
  fs::path folder_;
  Database database_;
};

}  // namespace kettlecorn
