// Training files, or a folder of tasks, from a dataset or from a model's judged answers.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "llm/trajectory_set.hpp"
#include "spec/task_set.hpp"

namespace kettlecorn::exporting {

struct Format;

enum class Style : uint8_t { Auto, Chat, Completion };
inline constexpr auto kStyles = names_of<Style>("auto", "chat", "completion");

struct Options {
  std::filesystem::path source;                // a Parquet file, a build's folder, or a folder of judged answers
  std::optional<llm::TrajectorySet> episodes;  // if it is a server's
  std::filesystem::path output;
  std::filesystem::path eval_output;  // if given, `output` gets the train split
  const Format* format = nullptr;     // one of all_formats()
  Style style = Style::Auto;
  Split split = Split::All;
  int eval_percent = kEvalPercent;
  bool partial = false;    // go on although the run is unfinished, or a fault of ours leaves a row unjudged
  bool overwrite = false;  // replace any file

  std::optional<Rules> rules;  // by default a run's own, or else mixed
  std::filesystem::path prompt_template;
  std::string system;
  bool bare = false;  // no fence around the answer

  bool pure = false;
  bool permissive = false;
  std::vector<std::string> licences;
  int64_t max_chars = 0;
  std::filesystem::path audit;

  // For the rows that no build has verified. Either may be empty, to leave that check out. They must be thread-safe.
  std::function<bool(const Task&)> matches_benchmark;
  std::function<Verdict(const Task&, const std::string& code)> judge;

  int best = 0;  // for a folder of answers; zero means one
  bool reasoning = false;

  WorkerSettings workers;
  int threads = 1;
};

struct Summary {
  int64_t read = 0;  // the sum of what was written and dropped
  int64_t written = 0;
  int64_t written_eval = 0;  // to `eval_output`
  std::map<std::string, int64_t> dropped;
  int64_t without_reasoning = 0;
  int64_t unjudged = 0;  // of what was written
};

// Reads and writes a batch at a time. Each output appears whole or not at all.
Summary write_export(const Options& options);

}  // namespace kettlecorn::exporting
