#pragma once

#include <memory>

#include "export/export.hpp"

namespace kettlecorn::exporting {

struct Solution {
  std::string code;
  std::optional<bool> pure;
  std::optional<double> speedup;
  std::string reasoning;
  std::string fault;  // why it may not be exported, if so
  bool judged = true;
  int rung = -1;  // its place in a ladder, from 0
};

// Why an answer with this verdict may not be exported, if so.
inline std::string fault_of(const Verdict& verdict) {
  if (verdict.status == Status::Unsupported || verdict.status == Status::InternalError) return "not_judged";
  return verdict.status == Status::Correct ? "" : "not_correct";
}

struct Conversation {
  struct Turn {
    std::string reply;
    std::string feedback;
    Solution solution;
  };

  std::string system;
  std::string prompt;
  std::vector<Turn> turns;
};

// A task with its answers, the best first.
struct Entry {
  Task task;
  std::string split_id;
  std::vector<Solution> solutions;
  std::optional<std::vector<std::string>> licences;         // set for a dataset's rows, and may be empty
  std::vector<std::pair<std::string, std::string>> origin;  // fields for its records, such as `repo_name`
  bool compared_with_benchmarks = true;                     // by the build that wrote it
  // What generate asked, where it wrote the answers.
  std::string prompt;
  std::string system;
  const Language* language = &kTriton;
  JudgeOptions judge;
  bool keeps_names = false;  // its prompt shows the task as it is, and not in KernelBench's form
  std::vector<Conversation> conversations;
};

class Source {
 public:
  virtual ~Source() = default;
  virtual int64_t size() const = 0;
  // Whether its answers were asked for as raw completions.
  virtual bool is_raw() const { return false; }
  // For each entry, where the source knows of more tasks than it holds. See find_like_held_out().
  virtual std::optional<std::vector<bool>> like_held_out(int /*eval_percent*/) { return std::nullopt; }
  // Nothing at the end.
  virtual std::optional<Entry> next() = 0;
};

// Both throw a UserError if the options ask for what the source does not know. Without `solutions`, an entry may hold
// its task alone.
std::unique_ptr<Source> open_dataset(const std::filesystem::path& file, const Options& options, bool solutions);
std::unique_ptr<Source> open_answers(const Options& options);

}  // namespace kettlecorn::exporting
