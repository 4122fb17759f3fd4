#include "spec/task.hpp"

#include "util/digest.hpp"
#include "util/hash.hpp"

namespace kettlecorn {

Task::Task(TaskOrigin origin, std::string source, std::string entry_point, std::shared_ptr<const Modules> modules)
    : TaskOrigin(std::move(origin)),
      source_(std::move(source)),
      entry_point_(std::move(entry_point)),
      modules_(std::move(modules)),
      outline_(source_) {
  if (outline_.has_solution && (!outline_.has_init_inputs || outline_.entry_point().empty())) {
    kind_ = ReferenceKind::RankFunction;
    entry_point_.clear();
  } else if (entry_point_.empty()) {
    entry_point_ = outline_.entry_point();
  }
  device_use_.add(source_);
}

const Modules& Task::modules() const {
  static const Modules none;
  return modules_ ? *modules_ : none;
}

std::string Task::digest() const {
  std::string context = entry_point_ + (keeps_arguments_ ? " keeps arguments" : "") + Workload{small_sizes_}.describe();
  for (const auto& [path, source] : modules()) context = hash_hex({context, path, source});
  return sha256_of(sha256_of(source_) + context);
}

Task Task::with_source(std::string source) const {
  Task other(*this, std::move(source), entry_point_, modules_);
  other.keeps_arguments_ = keeps_arguments_;
  other.small_sizes_ = small_sizes_;
  return other;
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
  if (!is_multi_rank()) entry_point_ = outline_.entry_point(file_stem);
  return std::move(*this);
}

}  // namespace kettlecorn
