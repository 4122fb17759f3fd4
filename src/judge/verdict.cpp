#include "judge/verdict.hpp"

#include <algorithm>

#include "judge/speed_of_light.hpp"
#include "util/text.hpp"
#include "util/typed_json.hpp"

namespace kettlecorn {

std::optional<double> Timing::sol_score() const {
  return light_ms ? std::optional(kettlecorn::sol_score(candidate_ms, reference_ms, *light_ms)) : std::nullopt;
}

int64_t RankReport::bytes_moved() const {
  int64_t bytes = 0;
  for (const CollectiveUse& use : collectives) bytes += use.bytes;
  return bytes;
}

std::string WorkloadResult::describe() const {
  std::vector<std::string> parts;
  parts.reserve(globals.size());
  for (const auto& [name, value] : globals) parts.push_back(name + " = " + dump_json(value));
  return parts.empty() ? shorten(uuid.value_or("as written"), 300) : shorten(join(parts, ", "), 300);
}

bool Verdict::has_remedy() const { return profile && std::ranges::any_of(*profile, &KernelProfile::has_remedy); }

Json verdict_to_json(const Verdict& verdict) {
  Json json = json_of(verdict);
  if (!verdict.ranks) return json;
  json.update(json_of(*verdict.ranks));
  json["bytes_moved"] = verdict.ranks->bytes_moved();
  return json;
}

Verdict verdict_from_json(const Json& json) {
  Json whole = {{"printed", ""},
                {"imported", Json::array()},
                {"workloads", Json::array()}};  // which the first release did not store
  whole.update(json);
  auto verdict = json_as<Verdict>(whole);
  if (json.contains("placement")) verdict.ranks = json_as<RankReport>(json);
  return verdict;
}

}  // namespace kettlecorn
