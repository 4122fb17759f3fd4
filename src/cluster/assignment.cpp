#include "cluster/assignment.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "util/error.hpp"
#include "util/files.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

Source source_from_json(const Json& json) {
  Source source = {json.at(0), json.at(1), json.at(2), json.at(3), json.at(4), json.at(5), json.at(6), json.at(7)};
  const bool local = source.kind == Source::Kind::Path || source.kind == Source::Kind::Tasks;
  if (local && !is_present(source.location)) {
    throw UserError(source.location + " is not on this node: a local source must be at the same path on every node");
  }
  return source;
}

}  // namespace

Json assignment_to_json(const Assignment& assignment) {
  return {{"id", assignment.shard.id},
          {"count", assignment.shard.count},
          {"device", assignment.device},
          {"cores", assignment.cores},
          {"seed", assignment.seed}};
}

Json sources_to_json(const std::deque<Source>& sources) {
  Json list = Json::array();
  for (const auto& [kind, label, location, version, github_name, stars, licenses, listed] : sources) {
    list.push_back({kind, label, location, version, github_name, stars, licenses, listed});
  }
  return list;
}

std::optional<Assignment> accept_assignment() {
  const char* file = std::getenv("KETTLECORN_ASSIGNMENT");
  if (file == nullptr) return std::nullopt;
  const Json json = Json::parse(read_file(file));
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != json.at("parent")) throw InternalError("the node's process has ended");
  Assignment assignment = {.shard = {json.at("id"), json.at("count")},
                           .device = json.at("device"),
                           .cores = json.at("cores"),
                           .seed = json.at("seed"),
                           .folder = json.at("folder").get<std::string>()};
  for (const Json& source : json.at("sources")) assignment.sources.push_back(source_from_json(source));
  return assignment;
}

}  // namespace kettlecorn
