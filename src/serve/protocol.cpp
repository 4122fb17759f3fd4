#include "serve/protocol.hpp"

#include <fmt/core.h>

#include <cmath>

#include "judge/reasons.hpp"
#include "spec/paritybench.hpp"
#include "util/loose_json.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"

namespace kettlecorn::env {
namespace {

constexpr size_t kLongestId = 255;
constexpr double kMostPatience = 24 * 3600;

[[noreturn]] void refuse(const char* name, const std::string& need) {
  throw Refusal{ErrorKind::Invalid, fmt::format("`{}` must be {}", name, need)};
}

const Json* field(const Json& object, const char* name) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

template <class Enum, size_t N>
std::optional<Enum> read_choice(const Json& object, const char* name, const Names<Enum, N>& names) {
  const std::optional<std::string> text = read_text(object, name);
  if (text && !names.find(*text)) refuse(name, "one of " + join(names.all(), ", "));
  return text ? names.find(*text) : std::nullopt;
}

const Language* read_language(const Json& object) {
  const std::optional<std::string> name = read_text(object, "language");
  const Language* language = name ? find_language(*name) : &kTriton;
  if (language == nullptr) refuse("language", "one of " + join(language_names(), ", "));
  return language;
}

// kernel-env's word for how far an answer got.
const char* stage_of(const Verdict& verdict) {
  switch (verdict.status) {
    case Status::Correct:
      return verdict.timing ? "timed" : "correctness";
    case Status::Wrong:
      return "correctness";
    case Status::Rejected:
      return "format";
    case Status::CompileError:
      return verdict.reason == code_of(Reason::Syntax) || verdict.reason == code_of(Reason::MissingClass) ? "format"
                                                                                                          : "compile";
    case Status::Timeout:
      return "timeout";
    default:
      return "runtime";
  }
}

void describe_step(const Step& step, Json& observation) {
  const Verdict& verdict = step.verdict;
  observation.update({{"stage", stage_of(verdict)},
                      {"feedback", step.feedback},
                      {"correct", verdict.status == Status::Correct},
                      {"max_abs_err", json_of(verdict.max_abs_error)}});
  observation["metadata"].update({{"timed", verdict.timing.has_value()}, {"verdict", verdict_to_json(verdict)}});
  if (const auto& timing = verdict.timing) {
    observation.update({{"speedup", json_of(verdict.speedup)},
                        {"speedup_lower_bound", timing->speedup_low},
                        {"speedup_upper_bound", timing->speedup_high},
                        {"t_ref_ms", timing->reference_ms},
                        {"t_new_ms", timing->candidate_ms},
                        {"roofline_frac", timing->roofline_share}});
  }
}

}  // namespace

Json read_object(std::string_view text) {
  if (trim(text).empty()) return Json::object();
  std::string why;
  // Python writes NaN for a missing value in a dataset's row. It writes half a surrogate pair too if a model makes it,
  // and that answer must still be judged.
  std::optional<Json> json = parse_json(to_standard_json(text), &why);
  if (!json) throw Refusal{ErrorKind::BadJson, "invalid JSON: " + shorten(why, 300)};
  if (!json->is_object()) throw Refusal{ErrorKind::Invalid, "a request must be a JSON object"};
  return std::move(*json);
}

std::optional<std::string> read_text(const Json& object, const char* name, size_t limit) {
  const Json* value = field(object, name);
  if (value == nullptr) return std::nullopt;
  if (!value->is_string()) refuse(name, "a string");
  if (value->get_ref<const std::string&>().size() > limit) refuse(name, fmt::format("at most {} bytes long", limit));
  return value->get<std::string>();
}

std::optional<int64_t> read_integer(const Json& object, const char* name) {
  const Json* value = field(object, name);
  if (value == nullptr) return std::nullopt;
  // A data frame's column that has a missing value turns 3 into 3.0.
  const bool is_whole =
      value->is_number_float() && std::abs(value->get<double>()) < 1e15 && std::fmod(value->get<double>(), 1) == 0;
  if (!is_whole && !value->is_number_integer()) refuse(name, "an integer of at most 64 bits");
  return value->get<int64_t>();
}

std::optional<Split> read_split(const Json& object) { return read_choice(object, "split", kSplits); }

std::optional<double> read_timeout(const Json& object) {
  const Json* value = field(object, "timeout_s");
  if (value == nullptr && object.contains("metadata")) value = field(object["metadata"], "timeout_s");
  if (value == nullptr) return std::nullopt;
  if (!value->is_number() || value->get<double>() <= 0) refuse("timeout_s", "a positive number");
  return std::min(value->get<double>(), kMostPatience);
}

// Trainers pass a dataset's whole row, so other arguments are ignored, as OpenEnv's own server does.
ResetArguments read_reset(const Json& data) {
  if (read_integer(data, "max_turns").value_or(1) < 1) refuse("max_turns", "at least 1");
  return {.seed = read_integer(data, "seed"),
          .task_id = read_text(data, "task_id"),
          .split = read_split(data),
          .language = read_language(data),
          .episode_id = read_text(data, "episode_id", kLongestId).value_or(""),
          .max_turns = read_integer(data, "max_turns")};
}

std::string read_action(const Json& action) {
  read_language(action);  // the code itself shows which it is
  std::optional<std::string> code = read_text(action, "code");
  if (!code) throw Refusal{ErrorKind::Invalid, "the action needs `code`: a module's source, or a model's whole reply"};
  return std::move(*code);
}

// kernel-env's own client refuses fields that it does not know, so ours are in `metadata`.
Json observation_of(const Episode& episode, const JudgeOptions& options) {
  const Problem& problem = *episode.problem;
  Json observation = {
      {"task_id", problem.task.name},  {"problem", ""}, {"stage", "ready"}, {"feedback", ""}, {"turn", episode.turn()},
      {"max_turns", episode.max_turns}};
  for (const char* name : {"correct", "max_abs_err", "speedup", "speedup_lower_bound", "speedup_upper_bound",
                           "t_ref_ms", "t_new_ms", "roofline_frac"}) {
    observation[name] = nullptr;
  }
  observation["metadata"] = {{"episode_id", episode.id},
                             {"split", kSplits.of(problem.split)},
                             {"rules", kRules.of(problem.rules)},
                             {"best_reward", episode.rewards.best()}};
  if (!episode.steps.empty()) {
    describe_step(episode.steps.back(), observation);
  } else {
    observation["problem"] = prompt_of(episode, options);
    observation["metadata"]["task"] = with_own_helpers(problem.task.source());
    if (!episode.language->runs_on_cpu && options.device != Device::Cuda) {
      observation["feedback"] = fmt::format(
          "This server has no GPU, so it cannot run {}, and such an answer gets no verdict.", episode.language->title);
    }
  }
  return {{"observation", observation},
          {"reward", episode.steps.empty() ? 0.0 : episode.steps.back().reward},
          {"done", episode.done()},
          {"metadata", observation["metadata"]}};
}

Json state_of(const Episode* episode) {
  Json state = {{"episode_id", nullptr}, {"step_count", 0},         {"task_id", ""}, {"level", 0},
                {"best_speedup", 0.0},   {"history", Json::array()}};
  if (episode == nullptr) return state;
  state.update({{"episode_id", episode->id},
                {"step_count", episode->turn()},
                {"task_id", episode->problem->task.name},
                {"level", episode->problem->task.level}});
  for (const Step& step : episode->steps) {
    state["best_speedup"] = std::max(state["best_speedup"].get<double>(), step.verdict.speedup.value_or(0));
    state["history"].push_back({{"turn", state["history"].size() + 1},
                                {"stage", stage_of(step.verdict)},
                                {"status", kStatuses.of(step.verdict.status)},
                                {"speedup", json_of(step.verdict.speedup)},
                                {"reward", step.reward}});
  }
  return state;
}

Json error_of(const Refusal& refusal) {
  const ErrorInfo& row = info_of(refusal.kind);
  return {{"message", refusal.message},
          {"code", row.code},
          {"reason", row.reason},
          {"retry_after", refusal.retry_after_seconds > 0 ? Json(refusal.retry_after_seconds) : Json()}};
}

Json answer_mcp(const std::optional<Json>& request) {
  const Json* method = request ? field(*request, "method") : nullptr;
  const Json* id = request ? field(*request, "id") : nullptr;
  Json reply = {{"jsonrpc", "2.0"}, {"id", id == nullptr ? Json() : *id}};
  const auto fail = [&](int code, const char* message) { reply["error"] = {{"code", code}, {"message", message}}; };
  if (!request) {
    fail(-32700, "Parse error");
  } else if (method == nullptr || !method->is_string()) {
    fail(-32600, "Invalid request: there is no method");
  } else if (*method == "tools/list") {
    reply["result"] = {{"tools", Json::array()}};
  } else {
    fail(-32601, "Method not found: this environment has no tools, and is played by reset and step");
  }
  return reply;
}

Json schemas() {
  Json all = Json::parse(R"({
  "action": {"title": "KernelAction", "type": "object", "required": ["code"], "properties": {
    "code": {"type": "string", "description": "A module that defines ModelNew, or a model's whole reply with one in it."},
    "language": {"type": "string", "enum": [], "default": "triton"},
    "metadata": {"type": "object", "description": "Its timeout_s says how long the client waits for the answer."}}},
  "observation": {"title": "KernelObservation", "type": "object", "properties": {
    "task_id": {"type": "string"},
    "problem": {"type": "string", "description": "The prompt, after a reset."},
    "stage": {"type": "string", "enum": ["ready", "format", "compile", "runtime", "timeout", "correctness", "timed"]},
    "feedback": {"type": "string", "description": "What the judge found, worded for a model."},
    "correct": {"type": ["boolean", "null"]},
    "max_abs_err": {"type": ["number", "null"]},
    "speedup": {"type": ["number", "null"], "description": "Null if the answer was not timed."},
    "speedup_lower_bound": {"type": ["number", "null"]},
    "speedup_upper_bound": {"type": ["number", "null"]},
    "t_ref_ms": {"type": ["number", "null"]},
    "t_new_ms": {"type": ["number", "null"]},
    "roofline_frac": {"type": ["number", "null"]},
    "turn": {"type": "integer"},
    "max_turns": {"type": "integer"},
    "reward": {"type": ["number", "null"]},
    "done": {"type": "boolean"},
    "metadata": {"type": "object", "description": "The episode's id and, after a step, the whole verdict."}}},
  "state": {"title": "KernelState", "type": "object", "properties": {
    "episode_id": {"type": ["string", "null"]},
    "step_count": {"type": "integer", "minimum": 0},
    "task_id": {"type": "string"},
    "level": {"type": "integer"},
    "best_speedup": {"type": "number"},
    "history": {"type": "array", "items": {"type": "object"}}}}})");
  all["action"]["properties"]["language"]["enum"] = language_names();
  return all;
}

}  // namespace kettlecorn::env
