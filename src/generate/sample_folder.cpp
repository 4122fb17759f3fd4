#include "generate/sample_folder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr const char* kSettingsKey = "generate settings";

void check_sample(const fs::path& folder, const llm::SampleName& name, const Task& task, int turns) {
  if (!fs::exists(folder / name.trajectory_file())) {
    if (!fs::exists(folder / name.kernel_file())) return;
    throw UserError(fmt::format("{} has {}, which generate did not write: choose another --run-dir", folder.string(),
                                name.kernel_file()));
  }
  const llm::Trajectory earlier = llm::read_trajectory(folder, name);
  if (earlier.task.name != task.name) {
    throw UserError(fmt::format("in {}, problem {} is {} and not {}: choose another --run-dir", folder.string(),
                                name.problem, earlier.task.name, task.name));
  }
  if (std::ssize(earlier.turns) > turns) {
    throw UserError(fmt::format("{0} holds a sample of {1} turns: give --turns {1} or more, or another --run-dir",
                                folder.string(), earlier.turns.size()));
  }
}

}  // namespace

Json read_sample_settings(const fs::path& folder) {
  // Other machines can read the summary while the store is open. A run that was interrupted has none.
  if (const fs::path file = folder / "generate_summary.json"; is_plain_file(file)) {
    const Json summary = parse_json(read_file(file)).value_or(Json());
    if (summary.contains("settings") && summary["settings"].is_object()) return summary["settings"];
  }
  if (llm::list_trajectories(folder).empty() || !is_present(folder / "kettlecorn.sqlite")) return Json::object();
  return Json::parse(StoreSnapshot(folder).get(kSettingsKey).value_or("{}"));
}

SampleFolder::SampleFolder(Store& store, Json settings, const GenerateOptions& options, const std::vector<Task>& tasks)
    : store_(&store), settings_(std::move(settings)) {
  Json earlier = Json::parse(store.get(kSettingsKey).value_or("{}"));
  if (!earlier.empty()) earlier.emplace("backward", false);
  const auto multi_rank = std::ranges::count_if(tasks, &Task::is_multi_rank);
  for (const auto& [flag, value] : earlier.items()) {
    // A flag that applies to none of these tasks is refused, so the folder's earlier value is kept.
    if (flag == "mode" || flag == "backward" ? multi_rank == std::ssize(tasks)
                                             : (flag == "ranks" || flag == "shape") && multi_rank == 0)
      settings_[flag] = value;
    if (settings_.value(flag, value) == value) continue;
    throw UserError(fmt::format("{} holds samples made with another --{} ({}): choose another --run-dir",
                                options.run.folder.string(), replace_all(flag, "_", "-"),
                                value.is_null() || value == "" ? "none" : shorten(dump_json(value), 100)));
  }
  for (const Task& task : tasks) {
    for (int sample = 0; sample < options.samples; ++sample) {
      check_sample(options.run.folder, {task.level, task.problem, sample}, task, options.turns);
    }
  }
}

void SampleFolder::keep_prompt(llm::Trajectory& trajectory) const {
  if (!fs::exists(store_->folder() / trajectory.name.trajectory_file())) return;
  llm::Trajectory earlier = llm::read_trajectory(store_->folder(), trajectory.name);
  if (earlier.task_hash != trajectory.task_hash || earlier.turns.front().completion.finish == llm::Finish::TooLong)
    return;
  trajectory.task = std::move(earlier.task);
  trajectory.prompt = std::move(earlier.prompt);
}

void SampleFolder::write(const llm::Trajectory& trajectory) {
  // A prompt that did not fit cost nothing, so the settings may still change.
  if (trajectory.turns.front().completion.finish != llm::Finish::TooLong) {
    std::call_once(settled_, [&] { store_->put(kSettingsKey, dump_json(settings_)); });
  }
  const fs::path& folder = store_->folder();
  const fs::path file = folder / trajectory.name.kernel_file();
  const std::string& code = trajectory.chosen().code;
  if (fs::exists(file)) {
    const std::string ours = llm::read_trajectory(folder, trajectory.name).chosen().code;
    if (ours != code && read_file(file) == ours) fs::remove(file);
  }
  llm::write_trajectory(folder, trajectory);
  if (!code.empty() && !fs::exists(file)) write_file(file, code);
}

}  // namespace kettlecorn
