#include "judge/verdict.hpp"

#include "util/typed_json.hpp"

namespace kettlecorn {

int64_t RankReport::bytes_moved() const {
  int64_t bytes = 0;
  for (const CollectiveUse& use : collectives) bytes += use.bytes;
  return bytes;
}

Json verdict_to_json(const Verdict& verdict) {
  Json json = json_of(verdict);
  if (!verdict.ranks) return json;
  json.update(json_of(*verdict.ranks));
  json["bytes_moved"] = verdict.ranks->bytes_moved();
  return json;
}

Verdict verdict_from_json(const Json& json) {
  Json whole = {{"printed", ""}, {"imported", Json::array()}};  // which the first release did not store
  whole.update(json);
  auto verdict = json_as<Verdict>(whole);
  if (json.contains("placement")) verdict.ranks = json_as<RankReport>(json);
  return verdict;
}

}  // namespace kettlecorn
