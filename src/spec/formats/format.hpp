#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "spec/task.hpp"

namespace kettlecorn {

class ParquetReader;

// A way of laying tasks out on disk. A reader gives nothing for input of another format, and the next format is tried;
// it throws a UserError for faulty input of its own. A format leaves null the readers that it has no use for.
struct TaskFormat {
  const char* name;
  // One file, whose text is `source`. A Python file's task is named by the path.
  std::optional<Task> (*read_file)(const std::filesystem::path& file, const std::string& source) = nullptr;
  // Adds "PATH: why" to `skipped` for each file that may have been meant as a task.
  std::vector<Task> (*read_folder)(const std::filesystem::path& folder, std::vector<std::string>& skipped) = nullptr;
  std::optional<std::vector<Task>> (*read_table)(ParquetReader& reader) = nullptr;
  const char* columns = nullptr;  // that its tables have, for the message about a table of no format
};

extern const TaskFormat kDefinitions;
extern const TaskFormat kKernelBench;
extern const TaskFormat kKernelBook;
extern const TaskFormat kParallelKernelBench;

// In the order in which they are tried. KernelBench's takes any Python file, and any folder that has some.
inline constexpr std::array kTaskFormats = {&kDefinitions, &kParallelKernelBench, &kKernelBench, &kKernelBook};

}  // namespace kettlecorn
