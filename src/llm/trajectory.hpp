// One sample's prompt, replies and verdicts. Each is a file in a run folder's trajectories/.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "llm/messages.hpp"
#include "llm/prompts.hpp"

namespace kettlecorn::llm {

struct SampleName {
  int64_t level = 0;
  int64_t problem = 0;
  int64_t sample = 0;

  auto operator<=>(const SampleName&) const = default;
  // KernelBench's name for the answer.
  std::string kernel_file() const;
  std::filesystem::path trajectory_file() const;
};

// Reads a name that kernel_file() gives, in any case and with any leading zeros.
std::optional<SampleName> parse_kernel_file(const std::string& name);

// The outcome of a whole reply that has no code.
inline constexpr std::string_view kNoCode = "no_code";

struct Turn {
  Completion completion;
  std::string code;  // empty unless the reply was complete and held some
  std::optional<Verdict> verdict;
  std::string feedback;  // what the model was told, if another turn followed
  // Of a turn that was made from a pair:
  std::vector<std::string> mistakes;  // that its code has
  std::string technique;              // that it adds

  // "answered", kNoCode, or the name of its Finish.
  std::string_view outcome() const;
  // Why it has no code, in a sentence.
  std::string shortfall() const;
};

// What the prompt stated, and the judge took.
struct Conditions {
  Precision precision = Precision::Fp32;
  Mode mode = Mode::Eval;
  bool backward = false;
  KC_FIELDS(precision, mode, backward)
};

struct Trajectory {
  SampleName name;
  Task task;              // as the prompt shows it
  std::string task_hash;  // of its source in the set
  std::string model;
  Api api = Api::Chat;
  const Language* language = &kTriton;
  Rules rules = Rules::Mixed;
  std::string system;
  std::string prompt;
  std::vector<Turn> turns;               // at least one
  std::optional<Conditions> conditions;  // which the first release did not store
  std::string kind;                      // "repair", "optimise" or "episode"; empty for one of generate's
  // Of a dataset's row:
  std::vector<std::pair<std::string, std::string>> origin;
  std::optional<std::vector<std::string>> licences;

  // The fastest correct turn; or else the last with code; or else the last.
  const Turn& chosen() const;
};

Json trajectory_to_json(const Trajectory& trajectory);
// Throws a Json::exception if it is damaged.
Trajectory trajectory_from_json(const Json& json);

void write_trajectory(const std::filesystem::path& folder, const Trajectory& trajectory);
// Throws a UserError if the file is damaged, or from a later release.
Trajectory read_trajectory(const std::filesystem::path& folder, const SampleName& name);
// In order; none if the folder is not a run of generate.
std::vector<SampleName> list_trajectories(const std::filesystem::path& folder);

}  // namespace kettlecorn::llm
