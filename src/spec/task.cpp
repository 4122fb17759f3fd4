#include "spec/task.hpp"

#include <algorithm>
#include <filesystem>

#include "spec/definition.hpp"
#include "util/digest.hpp"
#include "util/hash.hpp"

namespace kettlecorn {

Task::Task(TaskOrigin origin, std::string source, std::string entry_point, std::shared_ptr<const Modules> modules)
    : TaskOrigin(std::move(origin)),
      source_(std::move(source)),
      entry_point_(std::move(entry_point)),
      modules_(std::move(modules)),
      outline_(source_) {
  if (auto definition = TaskDefinition::of_text(source_)) {
    definition_ = std::make_shared<const TaskDefinition>(std::move(*definition));
    kind_ = ReferenceKind::Function;
    entry_point_ = TaskDefinition::kFunction;
  } else if (outline_.has_solution && (!outline_.has_init_inputs || outline_.entry_point().empty())) {
    kind_ = ReferenceKind::RankFunction;
    entry_point_.clear();
  } else if (entry_point_.empty()) {
    guess_entry_point("");
  } else if (std::ranges::count(outline_.functions, entry_point_, &TaskOutline::Function::name) > 0) {
    kind_ = ReferenceKind::Function;
  }
  device_use_.add(source_);
}

void Task::guess_entry_point(std::string_view file_stem) {
  const std::string function = outline_.function(file_stem);
  kind_ = function.empty() ? ReferenceKind::Module : ReferenceKind::Function;
  entry_point_ = function.empty() ? outline_.entry_point(file_stem) : function;
}

const Modules& Task::modules() const {
  static const Modules none;
  return modules_ ? *modules_ : none;
}

std::string Task::digest() const {
  std::string context = entry_point_ + (keeps_arguments_ ? " keeps arguments" : "") + Workload{small_sizes_}.describe();
  for (const auto& [path, source] : modules()) context = hash_hex({context, path, source});
  for (const auto& [path, file] : data_files_) {
    std::error_code gone;
    const auto changed = std::filesystem::last_write_time(file, gone).time_since_epoch().count();
    context =
        hash_hex({context, path, std::to_string(std::filesystem::file_size(file, gone)), std::to_string(changed)});
  }
  return sha256_of(sha256_of(source_) + context);
}

Task Task::with_source(std::string source) const {
  Task other(*this, std::move(source), entry_point_, modules_);
  other.keeps_arguments_ = keeps_arguments_;
  other.small_sizes_ = small_sizes_;
  other.data_files_ = data_files_;
  return other;
}

Task Task::with_data(DataFiles files) && {
  data_files_ = std::move(files);
  return std::move(*this);
}

Task Task::keeping_arguments() const {
  Task same = *this;
  same.keeps_arguments_ = true;
  return same;
}

Task Task::enlarged_from(std::vector<Size> small_sizes) const {
  Task same = *this;
  same.small_sizes_ = std::move(small_sizes);
  return same;
}

Task Task::guessing_from(std::string_view file_stem) && {
  if (!is_multi_rank() && !definition_) guess_entry_point(file_stem);
  return std::move(*this);
}

}  // namespace kettlecorn
