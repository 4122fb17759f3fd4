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

  // "answered", kNoCode, or the name of its Finish.
  std::string_view outcome() const;
  // Why it has no code, in a sentence.
  std::string shortfall() const;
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
  std::vector<Turn> turns;  // at least one

  // The fastest correct turn; or else the last with code; or else the last.
  const Turn& chosen() const;
};

void write_trajectory(const std::filesystem::path& folder, const Trajectory& trajectory);
// Throws a UserError if the file is damaged, or from a later release.
Trajectory read_trajectory(const std::filesystem::path& folder, const SampleName& name);
// In order; none if the folder is not a run of generate.
std::vector<SampleName> list_trajectories(const std::filesystem::path& folder);

}  // namespace kettlecorn::llm
