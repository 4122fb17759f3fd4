#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "judge/verdict.hpp"
#include "spec/candidate.hpp"

namespace kettlecorn {

struct Answer {
  size_t task = 0;  // its index in the set
  int64_t sample = 0;
  std::string name;            // a file's name, or "FILE:LINE"
  std::filesystem::path file;  // if it is given, read_code() fills in `code`
  std::string code;
  std::optional<Verdict> unanswered;  // if there is no code to judge, as in a sample of generate's that was cut off
  Modules modules;                    // that the file imports

  Candidate candidate() const;  // `code` may be a solution's JSON
};

// A file that cannot be read, or is past the limit, leaves the answer `unanswered` with this reason.
inline constexpr const char* kUnreadable = "unreadable";
void read_code(Answer& answer);

// Whether this is the verdict of an answer that is `unanswered`.
bool is_unanswered(const Verdict& verdict);

struct Answers {
  std::vector<Answer> matched;         // by task, then sample
  std::vector<std::string> unmatched;  // the names of those whose task is not in the set
  std::vector<std::string> misnamed;   // Python files whose names say no task
};

// The files of KernelBench's run folder, the solutions' JSON in and below it, and the samples that generate could write
// no file for.
Answers read_answer_folder(const std::filesystem::path& folder, const std::vector<Task>& tasks);

// JSON Lines, or a JSON array, of objects that name a task and hold a reply or a list of replies in `field`, which may
// be a path such as "choices.0.text", or empty if only one field can be meant. Throws a UserError that names the line
// at fault.
Answers read_answer_file(const std::filesystem::path& file, std::string field, const std::vector<Task>& tasks);

}  // namespace kettlecorn
