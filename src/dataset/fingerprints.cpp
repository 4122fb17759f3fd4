#include "dataset/fingerprints.hpp"

#include "util/error.hpp"
#include "util/json.hpp"
#include "util/records.hpp"

namespace kettlecorn {

std::string fingerprint_line(const Fingerprint& fingerprint) {
  const auto& [level, problem, signature] = fingerprint;
  Json line = {{"level", level}, {"problem", problem}, {"graph", signature.graph}};
  if (signature.text) line["text"] = *signature.text;
  return dump_json(line) + '\n';
}

std::vector<Fingerprint> read_fingerprints(const std::filesystem::path& file) {
  std::vector<Fingerprint> fingerprints;
  for_each_record(file, [&](const Json& line, size_t) {
    try {
      Signature signature = {.graph = line.at("graph")};
      if (line.contains("text")) signature.text = line.at("text").get<Sketch>();
      fingerprints.push_back({line.at("level"), line.at("problem"), signature});
    } catch (const Json::exception&) {
      throw UserError("this is not a line of `kettlecorn fingerprint`");
    }
  });
  return fingerprints;
}

}  // namespace kettlecorn
