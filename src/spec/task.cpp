#include "spec/task.hpp"

#include "spec/task_file.hpp"
#include "util/digest.hpp"
#include "util/hash.hpp"

namespace kettlecorn {

Task::Task(TaskOrigin origin, std::string source, std::string entry_point, std::shared_ptr<const Modules> modules)
    : TaskOrigin(std::move(origin)),
      source_(std::move(source)),
      entry_point_(std::move(entry_point)),
      modules_(std::move(modules)) {
  if (defines(source_, "solution") && (!defines(source_, "get_init_inputs") || guess_entry_point(source_).empty())) {
    kind_ = ReferenceKind::RankFunction;
    entry_point_.clear();
  } else if (entry_point_.empty()) {
    entry_point_ = guess_entry_point(source_);
  }
  device_use_.add(source_);
}

const Modules& Task::modules() const {
  static const Modules none;
  return modules_ ? *modules_ : none;
}

std::string Task::digest() const {
  std::string context = entry_point_;
  for (const auto& [path, source] : modules()) context = hash_hex({context, path, source});
  return sha256_of(sha256_of(source_) + context);
}

Task Task::with_source(std::string source) const { return {*this, std::move(source), entry_point_, modules_}; }

}  // namespace kettlecorn
