#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "spec/device_use.hpp"
#include "spec/task_file.hpp"
#include "spec/workload.hpp"

namespace kettlecorn {

// Python files that may be imported, by path.
using Modules = std::map<std::string, std::string>;

// The files that a definition's workloads name and that were found, by the path as it is written.
using DataFiles = std::map<std::string, std::string>;

struct TaskDefinition;

// Where a task is from: all that scores and file names need of it.
struct TaskOrigin {
  std::string name;  // a path, or its id in a set, such as "level1/19_ReLU"
  // As in the names of a run folder's files. A set without levels has level 0.
  int64_t level = 0;
  int64_t problem = 0;
};

enum class ReferenceKind : uint8_t {
  Module,        // a module class, with get_inputs() and get_init_inputs()
  Function,      // a function, with get_inputs() or a TaskDefinition
  RankFunction,  // solution(), which every rank calls with its get_inputs(rank, world_size)
};

// A Python file with a reference and its inputs. The constructor parses it, and the code cannot be changed afterwards,
// so what is known of a task always holds for its text. Broken code makes a task too: the judge says what is wrong.
class Task : public TaskOrigin {
 public:
  Task() = default;  // an empty file
  // Without an `entry_point`, the class or function is guessed.
  Task(TaskOrigin origin, std::string source, std::string entry_point = "",
       std::shared_ptr<const Modules> modules = nullptr);

  const std::string& source() const { return source_; }
  // The class or function. Where the text shows none it is empty, and a worker looks for a class in the loaded file.
  const std::string& entry_point() const { return entry_point_; }
  const Modules& modules() const;
  const TaskOutline& outline() const { return outline_; }
  ReferenceKind kind() const { return kind_; }
  bool is_multi_rank() const { return kind_ == ReferenceKind::RankFunction; }
  bool is_function() const { return kind_ == ReferenceKind::Function; }
  // Null unless its text is one's.
  const TaskDefinition* definition() const { return definition_.get(); }
  const DataFiles& data_files() const { return data_files_; }
  const DeviceUse& device_use() const { return device_use_; }

  // Whether shrinking must leave the constructor's arguments alone.
  bool keeps_arguments() const { return keeps_arguments_; }
  // What its globals were before it was enlarged, which saves a search when it is shrunk. Often empty.
  const std::vector<Size>& small_sizes() const { return small_sizes_; }
  // Of all that determines its results, for keys in a store.
  std::string digest() const;
  // With the class or function that a file of this name would be taken to mean.
  Task guessing_from(std::string_view file_stem) &&;
  // The same origin, entry point and modules.
  Task with_source(std::string source) const;
  Task with_data(DataFiles files) &&;
  // For a candidate that takes no other arguments.
  Task keeping_arguments() const;
  Task enlarged_from(std::vector<Size> small_sizes) const;

 private:
  void guess_entry_point(std::string_view file_stem);

  std::string source_;
  std::string entry_point_;
  std::shared_ptr<const Modules> modules_;  // the tasks of a set share them
  TaskOutline outline_;
  std::shared_ptr<const TaskDefinition> definition_;
  DataFiles data_files_;
  ReferenceKind kind_ = ReferenceKind::Module;
  DeviceUse device_use_;
  bool keeps_arguments_ = false;
  std::vector<Size> small_sizes_;
};

}  // namespace kettlecorn
