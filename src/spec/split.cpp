#include "spec/split.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "spec/definition.hpp"
#include "spec/paritybench.hpp"
#include "spec/task_folder.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr size_t kRowIdDigits = 32;

bool is_row_id(std::string_view id) {
  return id.size() == kRowIdDigits && id.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string without_split_comment(std::string_view source) {
  const std::string_view line = trim(source).substr(trim(source).rfind('\n') + 1);
  if (!line.starts_with(kSplitComment)) return std::string(source);
  source = source.substr(0, line.data() - source.data());
  return std::string(source.substr(0, source.find_last_not_of('\n') + 1)) + '\n';
}

}  // namespace

std::string split_id(const Task& task) {
  if (task.definition() != nullptr) return task.definition()->name;
  if (task.level > 0) return task.name;
  if (!task.outline().split_id.empty()) return task.outline().split_id;
  if (is_row_id(task.name) || task.is_multi_rank()) return task.name;
  // Stored splits rest on the guessed class, even where another was given: eval's log does not hold that one.
  return hash_hex({task.outline().entry_point(task.name.substr(task.name.rfind('/') + 1)), task.source()});
}

Task keeping_split_id(const Task& task, std::string_view id) {
  if (task.level > 0 || task.is_multi_rank() || split_id(task) == id) return task;
  return task.with_source(fmt::format("{}\n{}{}\n", without_split_comment(task.source()), kSplitComment, one_line(id)));
}

std::string shown_to_model(std::string_view source) { return with_own_helpers(without_split_comment(source)); }

std::string levelled_id(const Json& row) {
  const Json repository = row.value("repo_name", Json());
  const Json path = row.value("source_path", Json());
  if (row.value("synthetic", Json()) != true || !repository.is_string() || !path.is_string()) return "";
  // Where the level's folder was itself the source, it gave the repository's name.
  const std::filesystem::path file = std::filesystem::path(repository.get<std::string>()) / path.get<std::string>();
  const TaskOrigin origin = origin_of_file(file.parent_path(), file.filename());
  return origin.level > 0 ? origin.name : "";
}

}  // namespace kettlecorn
