#include "spec/task_manifest.hpp"

#include <unordered_map>

#include "util/error.hpp"
#include "util/json.hpp"
#include "util/records.hpp"

namespace kettlecorn {

void restore_task_ids(const std::filesystem::path& folder, std::vector<Task>& tasks) {
  if (!std::filesystem::exists(folder / kTaskManifest)) return;
  std::unordered_map<std::string, std::string> ids;
  for_each_record(folder / kTaskManifest, [&](const Json& line, size_t) {
    if (!line.value("file", Json()).is_string() || !line.value("task_id", Json()).is_string())
      throw UserError(R"("file" and "task_id" must be strings)");
    ids[line.at("file")] = line.at("task_id");
  });
  for (Task& task : tasks) {
    if (const auto found = ids.find(task.name + ".py"); found != ids.end()) task.name = found->second;
  }
}

}  // namespace kettlecorn
