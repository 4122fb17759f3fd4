#include "worker/versions.hpp"

#include <set>

#include "util/hash.hpp"
#include "worker/call.hpp"
#include "worker/pool.hpp"

namespace kettlecorn {

const WorkerCall<NoValue, Versions> kVersions("machine.versions");

const std::string& build_id() {
  static const std::string id = [] {
    const fs::path package = WorkerSettings::from_environment().package;
    std::set<fs::path> files;
    for (const auto& entry :
         fs::recursive_directory_iterator(package, fs::directory_options::follow_directory_symlink)) {
      const fs::path type = entry.path().extension();
      if ((type == ".py" || type == ".so") && entry.is_regular_file()) files.insert(entry.path());
    }
    std::string digest = hash_hex({read_file("/proc/self/exe")});
    for (const fs::path& file : files)
      digest = hash_hex({digest, file.lexically_relative(package).string(), read_file(file)});
    return digest;
  }();
  return id;
}

Versions installed_versions(const WorkerSettings& settings) {
  return Pool(settings, {"machine"}).spawn().call(kVersions, {}, 60).value();
}

}  // namespace kettlecorn
