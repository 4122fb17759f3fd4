#include "serve/episode_store.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "util/digest.hpp"
#include "util/error.hpp"
#include "util/fd.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"

namespace kettlecorn::env {
namespace {

constexpr int64_t kApplicationId = 0x4b746570;  // "Ktep"
constexpr int64_t kFormat = 1;
constexpr int64_t kBatch = 128;
constexpr const char* kSchema = R"(
  CREATE TABLE texts (key TEXT PRIMARY KEY, text TEXT NOT NULL);
  CREATE TABLE episodes (row INTEGER PRIMARY KEY, id TEXT, task TEXT, prompt TEXT, language TEXT, rules TEXT,
                         max_turns INTEGER, started TEXT);
  CREATE TABLE steps (episode INTEGER, turn INTEGER, reply TEXT, outcome TEXT, PRIMARY KEY (episode, turn));
)";

std::string now(const char* format) {
  const std::time_t time = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, ::gmtime_r(&time, &parts))};
}

// Calls `plain(name, field)` or `named(name, field, names)` for each of the terms that are stored.
void for_each_term(auto& terms, const auto& plain, const auto& named) {
  auto& judge = terms.judge;
  named("precision", judge.precision, kPrecisions);
  plain("precision_given", judge.precision_given);
  named("mode", judge.mode, kModes);
  plain("backward", judge.backward);
  named("baseline", judge.baseline, kBaselines);
  plain("tolerance", judge.tolerance);
  plain("allow_lower_precision", judge.allow_lower_precision);
  plain("target_check", judge.target_check);
  plain("executor_seconds", judge.executor_seconds);
  plain("shrink", judge.shrink);
  plain("timing", judge.timing);
  plain("timeout", judge.timeout_seconds);
  plain("gpu_timeout", judge.gpu_hold_seconds);
  plain("seed", judge.seed);
  plain("ranks", judge.ranks);
  plain("shape", judge.shape);
  plain("trials", judge.trials);
  named("reward", terms.reward.kind, kRewardKinds);
  plain("by_kernel_share", terms.reward.by_kernel_share);
  plain("improvement_only", terms.reward.improvement_only);
}

Json terms_to_json(const Terms& terms) {
  Json json;
  for_each_term(
      terms, [&](const char* name, const auto& field) { json[name] = field; },
      [&](const char* name, auto field, const auto& names) { json[name] = names.of(field); });
  return json;
}

Json task_to_json(const Problem& problem) {
  const Task& task = problem.task;
  Json json = {{"id", task.name},
               {"source", task.source()},
               {"entry_point", task.entry_point()},
               {"level", task.level},
               {"modules", task.modules().empty() ? Json() : Json(task.modules())}};
  if (!task.data_files().empty()) json["data_files"] = task.data_files();
  return json;
}

std::shared_ptr<Problem> problem_from_json(const Json& json, std::optional<Rules> rules) {
  const Json& modules = json.at("modules");
  Task task({json.at("id"), json.at("level")}, json.at("source"), json.at("entry_point"),
            modules.is_null() ? nullptr : std::make_shared<const Modules>(modules.get<Modules>()));
  return std::make_shared<Problem>(std::move(task).with_data(json.value("data_files", DataFiles())), rules);
}

}  // namespace

fs::path default_run_folder() { return cache_folder() / "episodes"; }

bool is_named_as_episodes(const fs::path& file) {
  return file.filename().string().starts_with("episodes-") && file.extension() == ".sqlite";
}

std::vector<fs::path> episode_files(const fs::path& folder_or_file) {
  std::error_code error;
  if (fs::is_regular_file(folder_or_file, error)) return {folder_or_file};
  std::vector<fs::path> files;
  for (const auto& entry : fs::directory_iterator(folder_or_file, error)) {
    std::error_code gone;
    const bool is_begun = entry.file_size(gone) > 0 && !gone;  // its server may be starting, or ending with no step
    if (is_named_as_episodes(entry) && is_begun) files.push_back(entry.path());
  }
  if (error) throw UserError(fmt::format("cannot read {}: {}", folder_or_file.string(), error.message()));
  if (files.empty()) throw UserError(folder_or_file.string() + " holds no episodes: name the --run-dir of `serve`");
  std::ranges::sort(files);
  return files;
}

EpisodeWriter::EpisodeWriter(const fs::path& folder, const Terms& terms)
    : file_(folder / fmt::format("episodes-{}-{:06x}.sqlite", now("%Y%m%d-%H%M%S"), random_seed() >> 40)) {
  std::error_code error;
  fs::create_directories(folder, error);
  // For its owner alone: it holds the secret seed.
  if (error || !Fd(::open(file_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600))) {
    throw UserError(fmt::format("cannot store episodes in {}: {}. Choose another --run-dir, or pass --no-store",
                                folder.string(), error ? error.message() : std::generic_category().message(errno)));
  }
  Database& database = database_.emplace(file_);
  database.run_together(
      fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {}", kSchema, kApplicationId, kFormat));
  database.run("PRAGMA journal_mode = WAL");
  database.run("PRAGMA synchronous = NORMAL");
  database.run("INSERT INTO texts VALUES ('terms', ?)", {dump_json(terms_to_json(terms))});
}

EpisodeWriter::~EpisodeWriter() {
  database_.reset();
  std::error_code ignored;
  if (episodes_ == 0) fs::remove(file_, ignored);
}

std::string EpisodeWriter::put_text(const std::string& text) {
  std::string key = sha256_of(text);
  database_->run("INSERT OR IGNORE INTO texts VALUES (?, ?)", {key, text});
  return key;
}

void EpisodeWriter::add_step(Episode& episode, const std::string& reply, const JudgeOptions& options) {
  if (episode.row == 0) {
    database_->run("INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                   {episodes_ + 1, episode.id, put_text(dump_json(task_to_json(*episode.problem))),
                    put_text(prompt_of(episode, options)), episode.language->name, kRules.of(episode.problem->rules),
                    int64_t{episode.max_turns}, now("%FT%TZ")});
    episode.row = ++episodes_;
  }
  const Step& step = episode.steps.back();
  const Json outcome = {{"verdict", verdict_to_json(step.verdict)},
                        {"reward", step.reward},
                        {"feedback", step.feedback},
                        {"ends_episode", step.ends_episode}};
  database_->run("INSERT INTO steps VALUES (?, ?, ?, ?)",
                 {episode.row, int64_t{episode.turn()}, reply, dump_json(outcome)});
}

EpisodeReader::EpisodeReader(const fs::path& file) : database_(file, Database::Access::Read) {
  if (database_.integer("PRAGMA application_id") != kApplicationId) {
    throw UserError(file.string() + " is not a file of episodes");
  }
  if (const int64_t format = database_.integer("PRAGMA user_version"); format > kFormat) {
    throw UserError(fmt::format("{} is in format {}, and this release reads up to {}: upgrade Kettlecorn",
                                file.string(), format, kFormat));
  }
}

std::string EpisodeReader::text(const std::string& key) {
  std::string found;
  database_.run("SELECT text FROM texts WHERE key = ?", {key}, [&](const Database::Row& row) { found = row.text(0); });
  return found;
}

Terms EpisodeReader::terms(const Terms& asked, const std::function<bool(const std::string&)>& is_asked) {
  const Json stored = Json::parse(text("terms"));
  const auto is_kept = [&](const char* name) { return !is_asked(name) && stored.contains(name); };
  Terms terms = asked;
  for_each_term(
      terms,
      [&](const char* name, auto& field) {
        if (is_kept(name)) stored.at(name).get_to(field);
      },
      [&](const char* name, auto& field, const auto& names) {
        if (is_kept(name)) field = names.find(stored.at(name).get<std::string>()).value_or(field);
      });
  return terms;
}

std::vector<StoredEpisode> EpisodeReader::next() { return read(kBatch); }

std::vector<std::pair<int64_t, std::string>> EpisodeReader::list() {
  std::vector<std::pair<int64_t, std::string>> all;
  database_.run("SELECT row, task || prompt FROM episodes WHERE row IN (SELECT episode FROM steps) ORDER BY row", {},
                [&](const Database::Row& row) { all.emplace_back(row.integer(0), row.text(1)); });
  return all;
}

StoredEpisode EpisodeReader::at(int64_t row) {
  last_row_ = row - 1;
  return std::move(read(1).at(0));
}

std::vector<StoredEpisode> EpisodeReader::read(int64_t count) {
  std::vector<StoredEpisode> batch;
  const auto read_step = [&](const Database::Row& row) {
    const Json outcome = Json::parse(row.text(1));
    batch.back().replies.push_back(row.text(0));
    batch.back().episode.steps.push_back({verdict_from_json(outcome.at("verdict")), outcome.at("reward"),
                                          outcome.at("feedback"), outcome.value("ends_episode", false)});
  };
  const auto read_episode = [&](const Database::Row& row) {
    last_row_ = row.integer(0);
    batch.push_back({.episode = {.id = row.text(1),
                                 .problem = problem_from_json(Json::parse(text(row.text(2))), kRules.find(row.text(5))),
                                 .language = find_language(row.text(4), &kTriton),
                                 .max_turns = static_cast<int>(row.integer(6))},
                     .started = row.text(7),
                     .prompt = text(row.text(3))});
    database_.run("SELECT reply, outcome FROM steps WHERE episode = ? ORDER BY turn", {last_row_}, read_step);
  };
  database_.run("SELECT * FROM episodes WHERE row > ? ORDER BY row LIMIT ?", {last_row_, count}, read_episode);
  return batch;
}

}  // namespace kettlecorn::env
