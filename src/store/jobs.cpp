#include "store/jobs.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include "util/accident.hpp"
#include "util/error.hpp"
#include "util/hash.hpp"
#include "util/process.hpp"
#include "util/text.hpp"
#include "worker/admission.hpp"

namespace kettlecorn {
namespace {

// The names in the folders that Python imports from, among which are each package's name and version.
std::string list_installed_packages(const WorkerSettings& settings, const std::string& python_version) {
  const std::string minor = python_version.substr(0, python_version.rfind('.'));
  const fs::path libraries = settings.python.parent_path().parent_path() / "lib" / ("python" + minor);
  std::vector<fs::path> folders = {libraries / "site-packages", settings.package.parent_path()};
  const std::string added = current_environment()["PYTHONPATH"];
  for (const std::string_view folder : split(added, ':')) folders.emplace_back(folder);
  std::set<std::string> names;
  for (const fs::path& folder : folders) {
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored))
      names.insert(entry.path().filename());
  }
  names.erase("__pycache__");
  return join({names.begin(), names.end()}, " ");
}

std::string file_size_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  return std::to_string(limit.rlim_cur);
}

}  // namespace

Jobs::Jobs(Store& store, const WorkerSettings& settings, double timeout_seconds)
    : store_(&store), versions_(installed_versions(settings)) {
  for (const auto& [name, found] : {std::pair{"torch", versions_.torch}, std::pair{"triton", versions_.triton},
                                    std::pair{"numpy", versions_.numpy}, std::pair{"pyarrow", versions_.pyarrow}}) {
    if (found.empty()) throw UserError(fmt::format("{} is not installed for {}", name, settings.python.string()));
  }
  software_ = hash_hex({build_id(), versions_.python, versions_.torch, versions_.triton, versions_.numpy});
  circumstances_ = hash_hex({list_installed_packages(settings, versions_.python), std::to_string(timeout_seconds),
                             std::to_string(settings.memory_bytes >> 28), file_size_limit()});
}

JobResult Jobs::run(std::initializer_list<std::string_view> kind_and_inputs, const std::function<JobResult()>& work) {
  const std::string key = hash_hex({software_, hash_hex(kind_and_inputs)});
  const std::string passing_key = hash_hex({key, circumstances_});
  {
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return in_flight_.insert(key).second; });
  }
  const std::shared_ptr<void> release(nullptr, [&](void*) {
    const std::scoped_lock lock(mutex_);
    in_flight_.erase(key);
    finished_.notify_all();
  });

  if (auto value = store_->get(key)) return {std::move(*value), Keep::Always, key, true};
  if (auto value = store_->get(passing_key)) return {std::move(*value), Keep::WhileUnchanged, passing_key, true};
  JobResult result;
  run_admitted([&] { result = work(); });
  require_room_for_workers();
  if (result.keep == Keep::Never) return result;
  result.key = result.keep == Keep::Always ? key : passing_key;
  store_->put(result.key, result.value);
  return result;
}

}  // namespace kettlecorn
