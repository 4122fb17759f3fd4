#include "llm/sample_folder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/text.hpp"

namespace kettlecorn::llm {
namespace {

constexpr const char* kSettingsKey = "generate settings";

}  // namespace

Json read_sample_settings(const fs::path& folder) {
  // Other machines can read the summary while the store is open. A run that was interrupted has none.
  if (const fs::path file = folder / "generate_summary.json"; is_plain_file(file)) {
    const Json summary = parse_json(read_file(file)).value_or(Json());
    if (summary.contains("settings") && summary["settings"].is_object()) return summary["settings"];
  }
  if (list_trajectories(folder).empty() || !is_present(folder / "kettlecorn.sqlite")) return Json::object();
  return Json::parse(StoreSnapshot(folder).get(kSettingsKey).value_or("{}"));
}

SampleFolder::SampleFolder(Store& store, Json settings, const std::vector<std::string>& unused)
    : store_(&store), settings_(std::move(settings)) {
  Json earlier = Json::parse(store.get(kSettingsKey).value_or("{}"));
  if (!earlier.empty()) earlier.emplace("backward", false);
  for (const auto& [flag, value] : earlier.items()) {
    if (std::ranges::count(unused, flag) > 0) settings_[flag] = value;
    if (settings_.value(flag, value) == value) continue;
    throw UserError(fmt::format("{} holds samples made with another --{} ({}): choose another --run-dir",
                                store.folder().string(), replace_all(flag, "_", "-"),
                                value.is_null() || value == "" ? "none" : shorten(dump_json(value), 100)));
  }
}

void SampleFolder::check(const SampleName& name, const Task& task, int turns) const {
  const fs::path& folder = store_->folder();
  if (!fs::exists(folder / name.trajectory_file())) {
    if (!fs::exists(folder / name.kernel_file())) return;
    throw UserError(fmt::format("{} has {}, which has no trajectory: choose another --run-dir", folder.string(),
                                name.kernel_file()));
  }
  const Trajectory earlier = read_trajectory(folder, name);
  if (earlier.model != text_at(settings_, "model") && earlier.turns.front().completion.finish != Finish::TooLong) {
    throw UserError(
        fmt::format("{} holds samples of {}: choose another --run-dir", folder.string(), shorten(earlier.model, 100)));
  }
  if (earlier.task.name != task.name) {
    throw UserError(fmt::format("in {}, problem {} is {} and not {}: choose another --run-dir", folder.string(),
                                name.problem, earlier.task.name, task.name));
  }
  if (std::ssize(earlier.turns) > turns) {
    throw UserError(fmt::format("{0} holds a sample of {1} turns: give --turns {1} or more, or another --run-dir",
                                folder.string(), earlier.turns.size()));
  }
}

void SampleFolder::keep_prompt(Trajectory& trajectory) const {
  if (!fs::exists(store_->folder() / trajectory.name.trajectory_file())) return;
  Trajectory earlier = read_trajectory(store_->folder(), trajectory.name);
  if (earlier.task_hash != trajectory.task_hash || earlier.turns.front().completion.finish == Finish::TooLong) return;
  trajectory.task = std::move(earlier.task);
  trajectory.prompt = std::move(earlier.prompt);
}

void SampleFolder::write(const Trajectory& trajectory) {
  // A prompt that did not fit cost nothing, so the settings may still change.
  if (trajectory.turns.front().completion.finish != Finish::TooLong) {
    std::call_once(settled_, [&] { store_->put(kSettingsKey, dump_json(settings_)); });
  }
  const fs::path& folder = store_->folder();
  const fs::path file = folder / trajectory.name.kernel_file();
  const std::string& code = trajectory.chosen().code;
  if (fs::exists(file)) {
    const std::string ours = read_trajectory(folder, trajectory.name).chosen().code;
    if (ours != code && read_file(file) == ours) fs::remove(file);
  }
  write_trajectory(folder, trajectory);
  if (!code.empty() && !fs::exists(file)) write_file(file, code);
}

}  // namespace kettlecorn::llm
