// Stored episodes. Each run of a server has a SQLite file of its own in the run folder, so any number of servers, on
// any number of machines, may share a folder.
#pragma once

#include <functional>
#include <optional>

#include "serve/episode.hpp"
#include "store/database.hpp"
#include "util/files.hpp"

namespace kettlecorn::env {

// What determines a step's verdict and reward, besides its episode.
struct Terms {
  JudgeOptions judge;
  RewardOptions reward;
};

struct StoredEpisode {
  Episode episode;
  std::string started;  // in UTC
  std::string prompt;
  std::vector<std::string> replies;  // one for each step
};

fs::path default_run_folder();
bool is_named_as_episodes(const fs::path& file);
// Oldest first. Throws a UserError if there is none.
std::vector<fs::path> episode_files(const fs::path& folder_or_file);

class EpisodeWriter {
 public:
  // Throws a UserError if the folder cannot be written.
  EpisodeWriter(const fs::path& folder, const Terms& terms);
  // Removes the file if it holds no step.
  ~EpisodeWriter();

  const fs::path& file() const { return file_; }
  // Stores the episode's last step.
  void add_step(Episode& episode, const std::string& reply, const JudgeOptions& options);

 private:
  std::string put_text(const std::string& text);

  fs::path file_;
  std::optional<Database> database_;
  int64_t episodes_ = 0;
};

class EpisodeReader {
 public:
  // The file may be in use. Throws a UserError if it is not ours, or a later release wrote it.
  explicit EpisodeReader(const fs::path& file);

  // The stored settings, except that the device, and each setting whose name `is_asked` accepts, come from `asked`.
  Terms terms(const Terms& asked, const std::function<bool(const std::string&)>& is_asked);
  // The next few, in the order of their first steps. Empty at the end.
  std::vector<StoredEpisode> next();
  // The row of each that has a step, and a key of its task and its prompt.
  std::vector<std::pair<int64_t, std::string>> list();
  StoredEpisode at(int64_t row);

 private:
  std::string text(const std::string& key);
  std::vector<StoredEpisode> read(int64_t count);

  Database database_;
  int64_t last_row_ = 0;
};

}  // namespace kettlecorn::env
