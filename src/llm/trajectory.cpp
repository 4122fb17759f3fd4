#include "llm/trajectory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/json.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"
#include "util/units.hpp"

namespace kettlecorn::llm {
namespace {

constexpr int64_t kTrajectoryFormat = 1;
constexpr const char* kFolder = "trajectories";

// By Finish.
constexpr std::array<std::string_view, 6> kShortfalls = {"the reply holds no Python code",
                                                         "the reply was cut off at the limit on tokens",
                                                         "the reply was empty",
                                                         "the model, or a filter, refused to answer",
                                                         "the prompt and --max-tokens do not fit the model's context",
                                                         "the server gave no reply"};

std::string stem(const SampleName& name) {
  return fmt::format("level_{}_problem_{}_sample_{}", name.level, name.problem, name.sample);
}

Json turn_to_json(const Turn& turn) {
  Json json = completion_to_json(turn.completion);
  json["code"] = turn.code;
  json["verdict"] = turn.verdict ? verdict_to_json(*turn.verdict) : Json();
  json["feedback"] = turn.feedback;
  if (!turn.mistakes.empty()) json["mistakes"] = turn.mistakes;
  if (!turn.technique.empty()) json["technique"] = turn.technique;
  return json;
}

Turn turn_from_json(const Json& json) {
  const Json& verdict = json.at("verdict");
  return {completion_from_json(json),
          json.at("code"),
          verdict.is_null() ? std::nullopt : std::optional(verdict_from_json(verdict)),
          json.at("feedback"),
          json.value("mistakes", std::vector<std::string>()),
          json.value("technique", "")};
}

}  // namespace

std::string SampleName::kernel_file() const { return stem(*this) + "_kernel.py"; }

fs::path SampleName::trajectory_file() const { return fs::path(kFolder) / (stem(*this) + ".json"); }

std::optional<SampleName> parse_kernel_file(const std::string& name) {
  const std::string lower = to_lower(name);
  const std::vector<std::string_view> parts = split(lower, '_');
  if (parts.size() != 7 || parts[0] != "level" || parts[2] != "problem" || parts[4] != "sample" ||
      parts[6] != "kernel.py")
    return std::nullopt;
  const auto level = parse_integer(parts[1]);
  const auto problem = parse_integer(parts[3]);
  const auto sample = parse_integer(parts[5]);
  return level && problem && sample ? std::optional(SampleName{*level, *problem, *sample}) : std::nullopt;
}

std::string_view Turn::outcome() const {
  if (completion.finish != Finish::Complete) return kFinishes.of(completion.finish);
  return code.empty() ? kNoCode : "answered";
}

std::string Turn::shortfall() const {
  const std::string_view words = kShortfalls.at(static_cast<size_t>(completion.finish));
  return completion.error.empty() ? std::string(words) : fmt::format("{} ({})", words, completion.error);
}

const Turn& Trajectory::chosen() const {
  const auto rank = [](const Turn& turn) {
    const bool correct = turn.verdict && turn.verdict->status == Status::Correct;
    return std::tuple(correct, correct ? turn.verdict->speedup.value_or(0) : 0, !turn.code.empty());
  };
  return *std::ranges::max_element(turns.rbegin(), turns.rend(), {}, rank);
}

Json trajectory_to_json(const Trajectory& trajectory) {
  Json turns = Json::array();
  for (const Turn& turn : trajectory.turns) turns.push_back(turn_to_json(turn));
  Json json = {{"format", kTrajectoryFormat},
               {"task_id", trajectory.task.name},
               {"level", trajectory.name.level},
               {"problem_id", trajectory.name.problem},
               {"sample_id", trajectory.name.sample},
               {"model", trajectory.model},
               {"api", kApis.of(trajectory.api)},
               {"language", trajectory.language->name},
               {"rules", kRules.of(trajectory.rules)},
               {"outcome", trajectory.chosen().outcome()},
               {"chosen_turn", &trajectory.chosen() - trajectory.turns.data()},
               {"task", trajectory.task.source()},
               {"task_hash", trajectory.task_hash},
               {"entry_point", trajectory.task.entry_point()},
               {"system", trajectory.system},
               {"prompt", trajectory.prompt},
               {"conditions", json_of(trajectory.conditions)},
               {"turns", std::move(turns)}};
  if (!trajectory.kind.empty()) json["kind"] = trajectory.kind;
  for (const auto& [field, value] : trajectory.origin) json["origin"][field] = value;
  if (trajectory.licences) json["licenses"] = *trajectory.licences;
  return json;
}

Trajectory trajectory_from_json(const Json& json) {
  const SampleName name = {json.at("level"), json.at("problem_id"), json.at("sample_id")};
  Trajectory trajectory = {
      .name = name,
      .task = {{json.at("task_id"), name.level, name.problem}, json.at("task"), json.at("entry_point")},
      .task_hash = json.at("task_hash"),
      .model = json.at("model"),
      .api = kApis.find(json.at("api").get<std::string>()).value_or(Api::Chat),
      .language = find_language(json.at("language").get<std::string>(), &kTriton),
      .rules = kRules.find(json.at("rules").get<std::string>()).value_or(Rules::Mixed),
      .system = json.at("system"),
      .prompt = json.at("prompt"),
      .conditions = json_as<std::optional<Conditions>>(json.value("conditions", Json())),
      .kind = json.value("kind", ""),
      .licences = json_as<std::optional<std::vector<std::string>>>(json.value("licenses", Json()))};
  const Json origin = json.value("origin", Json::object());
  for (const auto& [field, value] : origin.items()) trajectory.origin.emplace_back(field, value);
  for (const Json& turn : json.at("turns")) trajectory.turns.push_back(turn_from_json(turn));
  return trajectory;
}

void write_trajectory(const fs::path& folder, const Trajectory& trajectory) {
  const fs::path file = folder / trajectory.name.trajectory_file();
  const std::string text = dump_json(trajectory_to_json(trajectory), 2) + '\n';
  if (!fs::exists(file) || read_file(file) != text) write_file(file, text);
}

Trajectory read_trajectory(const fs::path& folder, const SampleName& name) {
  const fs::path file = folder / name.trajectory_file();
  const Json json = parse_json(read_file(file)).value_or(Json());
  Trajectory trajectory;
  try {
    if (json.at("format").get<int64_t>() > kTrajectoryFormat) {
      throw UserError(file.string() + " is from a later release: upgrade Kettlecorn");
    }
    trajectory = trajectory_from_json(json);
    // A file may have been renamed.
    trajectory.name = name;
    trajectory.task.level = name.level;
    trajectory.task.problem = name.problem;
  } catch (const Json::exception&) {
    trajectory.turns.clear();
  }
  if (trajectory.turns.empty()) {
    throw UserError(file.string() +
                    " is damaged: delete it with its answer, and the command that wrote both does so again");
  }
  return trajectory;
}

std::vector<SampleName> list_trajectories(const fs::path& folder) {
  std::vector<SampleName> names;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder / kFolder, ignored)) {
    const auto name = parse_kernel_file(entry.path().stem().string() + "_kernel.py");
    if (name && name->trajectory_file().filename() == entry.path().filename()) names.push_back(*name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace kettlecorn::llm
