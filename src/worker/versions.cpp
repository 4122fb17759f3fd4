#include "worker/versions.hpp"

#include "util/json.hpp"
#include "worker/pool.hpp"

namespace kettlecorn {

Versions installed_versions(const WorkerSettings& settings) {
  Pool pool(settings, {"machine"});
  const Reply reply =
      pool.spawn().call("machine.versions", {{"packages", {"torch", "triton", "numpy", "pyarrow"}}}, 60);
  const auto of = [&](const char* name) {
    const Json& found = reply.value().at(name);
    return found.is_null() ? "" : found.get<std::string>();
  };
  return {of("python"), of("torch"), of("triton"), of("numpy"), of("pyarrow")};
}

}  // namespace kettlecorn
