#include "dataset/fingerprints.hpp"

#include "util/error.hpp"
#include "util/json.hpp"
#include "util/records.hpp"

namespace kettlecorn {

std::string fingerprint_line(const Fingerprint& fingerprint) {
  const auto& [level, problem, likeness] = fingerprint;
  Json line = {{"level", level}, {"problem", problem}, {"graph", likeness.graph}};
  if (likeness.text) line["text"] = *likeness.text;
  return dump_json(line) + '\n';
}

std::vector<Fingerprint> read_fingerprints(const std::filesystem::path& file) {
  std::vector<Fingerprint> fingerprints;
  for_each_record(file, [&](const Json& line, size_t) {
    try {
      Likeness likeness = {.graph = line.at("graph")};
      if (line.contains("text")) likeness.text = line.at("text").get<Sketch>();
      fingerprints.push_back({line.at("level"), line.at("problem"), likeness});
    } catch (const Json::exception&) {
      throw UserError("this is not a line of `kettlecorn fingerprint`");
    }
  });
  return fingerprints;
}

}  // namespace kettlecorn
