#include "serve/episode_trajectories.hpp"

#include <algorithm>
#include <mutex>

#include "serve/episode_store.hpp"
#include "spec/reply.hpp"
#include "util/hash.hpp"
#include "util/units.hpp"

namespace kettlecorn::env {
namespace {

class Episodes {
 public:
  explicit Episodes(std::vector<fs::path> files) : files_(std::move(files)) {
    std::map<std::string, llm::SampleName> next;  // by task and prompt
    for (size_t file = 0; file < files_.size(); ++file) {
      for (const auto& [row, key] : EpisodeReader(files_[file]).list()) {
        llm::SampleName& name = next.try_emplace(key, llm::SampleName{0, std::ssize(next)}).first->second;
        places_[name] = {file, row};
        ++name.sample;
      }
    }
  }

  std::vector<llm::SampleName> names() const {
    std::vector<llm::SampleName> all;
    all.reserve(places_.size());
    for (const auto& [name, place] : places_) all.push_back(name);
    return all;
  }

  llm::Trajectory read(const llm::SampleName& name) {
    const auto [file, row] = places_.at(name);
    const std::scoped_lock lock(mutex_);
    if (!reader_ || std::exchange(open_file_, file) != file) {
      open_file_ = file;
      judge_ = reader_.emplace(files_[file]).terms({}, [](const std::string&) { return false; }).judge;
    }
    const StoredEpisode stored = reader_->at(row);
    const Problem& problem = *stored.episode.problem;
    llm::Trajectory trajectory = {.name = name,
                                  .task = problem.task,
                                  .task_hash = hash_hex({problem.task.source()}),
                                  .language = stored.episode.language,
                                  .rules = problem.rules,
                                  .prompt = stored.prompt,
                                  .conditions = llm::Conditions{judge_.precision, judge_.mode, judge_.backward},
                                  .kind = "episode"};
    const std::string stem = fs::path(problem.task.name).filename();
    trajectory.task.problem = parse_integer(stem.substr(0, stem.find('_'))).value_or(name.problem);
    for (size_t i = 0; i < stored.replies.size(); ++i) {
      const Step& step = stored.episode.steps[i];
      trajectory.turns.push_back({.completion = {llm::Finish::Complete, stored.replies[i]},
                                  .code = extract_code(stored.replies[i]),
                                  .verdict = step.verdict,
                                  .feedback = i + 1 < stored.replies.size() ? step.feedback : ""});
    }
    return trajectory;
  }

 private:
  std::vector<fs::path> files_;
  std::map<llm::SampleName, std::pair<size_t, int64_t>> places_;  // a file, and a row of it
  std::mutex mutex_;
  std::optional<EpisodeReader> reader_;
  size_t open_file_ = 0;
  JudgeOptions judge_;  // that file's
};

}  // namespace

std::optional<llm::TrajectorySet> episodes_in(const fs::path& folder_or_file) {
  std::error_code ignored;
  const auto is_episodes = [](const fs::path& file) { return is_named_as_episodes(file); };
  const bool has_some = is_plain_file(folder_or_file)
                            ? is_named_as_episodes(folder_or_file)
                            : std::any_of(fs::directory_iterator(folder_or_file, ignored), {}, is_episodes);
  if (!has_some) return std::nullopt;
  const auto episodes = std::make_shared<Episodes>(episode_files(folder_or_file));
  return llm::TrajectorySet{episodes->names(),
                            [episodes](const llm::SampleName& name) { return episodes->read(name); }};
}

}  // namespace kettlecorn::env
