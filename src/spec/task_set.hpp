#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "spec/task.hpp"
#include "util/names.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {

enum class Split : uint8_t { All, Train, Eval };
inline constexpr auto kSplits = names_of<Split>("all", "train", "eval");

inline constexpr int kEvalPercent = 10;

// kernel-env's rule, and every command's: a task is held out if its id's SHA-1, as an integer, is under `eval_percent`
// modulo 100.
Split split_of(std::string_view id, int eval_percent = kEvalPercent);

// A file or folder in any format of spec/formats. The tasks come by level, then problem, and their names are their ids.
// Throws a UserError if there is none.
std::vector<Task> load_task_set(const std::filesystem::path& path, const WorkerSettings& settings);

// One file's task; a Python file's is named by its path. An `entry_point` replaces the guess.
Task read_task_file(const std::filesystem::path& file, const std::string& entry_point = "");

// Part of a set. What is left empty takes everything.
class Selection {
 public:
  // Levels and problems are lists such as "1,4-10". Throws a UserError if they are not.
  Selection(std::string_view levels, std::string_view problems, Split split, int eval_percent = kEvalPercent);
  Selection() = default;

  bool names_levels() const { return !levels_.empty(); }
  int eval_percent() const { return eval_percent_; }
  bool has(const Task& task) const;
  // Whatever the split.
  bool has_number(int64_t level, int64_t problem) const;

 private:
  using Ranges = std::vector<std::pair<int64_t, int64_t>>;
  Ranges levels_;
  Ranges problems_;
  Split split_ = Split::All;
  int eval_percent_ = kEvalPercent;
};

}  // namespace kettlecorn
