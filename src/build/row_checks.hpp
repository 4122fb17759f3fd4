#pragma once

#include <mutex>
#include <optional>

#include "dataset/row_filter.hpp"

namespace kettlecorn {

// What a build does to its rows, for the rows of someone else's dataset. Nothing starts, and the run folder is not
// made, until one is checked. Thread-safe.
class RowChecks {
 public:
  explicit RowChecks(RunOptions options) : options_(std::move(options)), parser_(options_.workers) {}

  bool matches_benchmark(const Task& task);
  Verdict judge(const Task& task, const std::string& code);

 private:
  void start();

  RunOptions options_;
  Parser parser_;
  std::mutex mutex_;
  std::optional<Run> run_;
  std::optional<RowFilter> filter_;
};

}  // namespace kettlecorn
