#include "cli/prompt_settings.hpp"

#include <fmt/core.h>

#include "llm/sample_folder.hpp"
#include "util/text.hpp"

namespace kettlecorn {

void adopt_prompt_settings(const fs::path& folder, CommonOptions& options) {
  const Json settings = llm::read_sample_settings(folder);
  std::vector<std::string> adopted;
  // Whether to take the folder's value, which is not the default.
  const auto takes = [&](const std::string& name, const Json& usual) {
    const std::string flag = "--" + replace_all(name, "_", "-");
    const Json value = settings.value(name, usual);
    if (options.given.has(flag) || value == usual) return false;
    adopted.push_back(value.is_boolean() ? flag : flag + " " + replace_all(dump_json(value), "\"", ""));
    return true;
  };
  const auto take = [&](const std::string& name, auto& field) {
    if (takes(name, field)) settings.at(name).get_to(field);
  };
  const auto take_named = [&](const std::string& name, auto& field, const auto& names) {
    if (takes(name, names.of(field))) field = names.find(settings.at(name).get<std::string>()).value_or(field);
  };
  JudgeOptions& judge = options.judge;
  take_named("rules", judge.rules, kRules);
  take_named("precision", judge.precision, kPrecisions);
  judge.precision_given |= judge.precision != Precision::Fp32;
  take("allow_lower_precision", judge.allow_lower_precision);
  take_named("mode", judge.mode, kModes);
  take("backward", judge.backward);
  take("ranks", judge.ranks);
  take("shape", judge.shape);
  if (!adopted.empty()) fmt::print(stderr, "kettlecorn: judging with {}, as generate asked\n", join(adopted, " "));
}

}  // namespace kettlecorn
