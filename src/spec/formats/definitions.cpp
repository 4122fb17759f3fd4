// SOL-ExecBench has a folder for each task, with definition.json and workload.jsonl. FlashInfer-Bench has one folder
// for all, with definitions/<op_type>/<name>.json and workloads/<op_type>/<name>.jsonl.
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "spec/definition.hpp"
#include "spec/fields.hpp"
#include "spec/formats/format.hpp"
#include "spec/python_file.hpp"
#include "spec/task_folder.hpp"
#include "util/error.hpp"
#include "util/file_format.hpp"
#include "util/files.hpp"
#include "util/process.hpp"
#include "util/records.hpp"
#include "util/text.hpp"
#include "util/text_file.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

constexpr const char* kDefinition = "definition.json";
constexpr const char* kWorkloads = "workload.jsonl";
constexpr int kFoldersAbove = 3;

TaskDefinition read_definition(const fs::path& file, Suite suite) {
  const std::string text = read_text_file(file);
  try {
    return {parse_object(text), suite};
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", file.string(), error.what()));
  }
}

// Its header is a length of eight bytes, and then JSON. No other file is handed to a task's code.
bool is_safetensors(const fs::path& file) {
  const std::string start = read_start(file, 9);
  return start.size() == 9 && start.ends_with(std::string_view("\0\0\0\0{", 5));
}

// As SOL-ExecBench does, this also tries the path without its first folders.
std::optional<fs::path> find_data_file(const fs::path& written, const std::vector<fs::path>& roots) {
  for (const fs::path& root : roots) {
    for (auto first = written.begin(); first != written.end(); ++first) {
      fs::path file = root;
      for (auto part = first; part != written.end(); ++part) file /= *part;
      if (is_safetensors(file)) return file.lexically_normal();
    }
  }
  return std::nullopt;
}

Task make_task(TaskOrigin origin, const TaskDefinition& definition, fs::path folder) {
  std::vector<fs::path> roots;
  for (int above = 0; above <= kFoldersAbove; ++above, folder = folder.parent_path()) roots.push_back(folder);
  if (const std::string named = current_environment()["FLASHINFER_TRACE_DIR"]; !named.empty())
    roots.push_back(fs::absolute(named));
  DataFiles files;
  for (const DefinedWorkload& workload : definition.workloads) {
    for (const auto& [name, input] : workload.inputs) {
      if (input.kind != InputKind::Safetensors || files.contains(input.path)) continue;
      if (const auto file = find_data_file(input.path, roots)) files[input.path] = *file;
    }
  }
  return Task(std::move(origin), definition.text()).with_data(std::move(files));
}

// `place` is the task's folder, relative to `root`.
TaskOrigin origin_of_problem(const fs::path& root, const fs::path& place) {
  const fs::path folder = place.empty() ? root : root / place;
  const std::string above = folder.parent_path().filename();
  const auto level = above.starts_with('L') ? parse_integer(above.substr(1)) : std::nullopt;
  const fs::path id = level ? above / folder.filename() : place.empty() ? folder.filename() : place;
  return {id, level.value_or(0), problem_number(folder.filename().string()).value_or(-1)};
}

Task read_problem(TaskOrigin origin, const fs::path& file) {
  TaskDefinition definition = read_definition(file, Suite::SolExecBench);
  for_each_record(file.parent_path() / kWorkloads, [&](const Json& record, size_t) {
    definition.add_workload(record.contains("workload") ? record.at("workload") : record);
  });
  return make_task(std::move(origin), definition, file.parent_path());
}

class TraceFolder {
 public:
  // A faulty file of workloads costs only the definition that it is named after.
  explicit TraceFolder(fs::path root) : root_(std::move(root)) {
    for (const fs::path& file : find_files(root_ / "workloads", ".jsonl")) {
      try {
        for_each_record(root_ / "workloads" / file, [&](const Json& record, size_t line) {
          workloads_[required_text(record, "definition")].emplace_back(
              fmt::format("{}, line {}", (root_ / "workloads" / file).string(), line),
              required_field(record, "workload", &Json::is_object, "an object"));
        });
      } catch (const UserError& error) {
        faults_[file.stem()] = error.what();
      }
    }
  }

  Task read(const fs::path& file) {
    TaskDefinition definition = read_definition(file, Suite::FlashInfer);
    if (faults_.contains(definition.name)) throw UserError(faults_[definition.name]);
    if (!names_.insert(definition.name).second) throw UserError(file.string() + ": another definition has its name");
    for (const auto& [place, workload] : workloads_[definition.name]) {
      try {
        definition.add_workload(workload);
      } catch (const UserError& error) {
        throw UserError(fmt::format("{}: {}", place, error.what()));
      }
    }
    return make_task({definition.name, 0, -1}, definition, root_);
  }

 private:
  fs::path root_;
  std::map<std::string, std::vector<std::pair<std::string, Json>>> workloads_;  // each with its place
  std::map<std::string, std::string> faults_;
  std::set<std::string> names_;
};

// The folder above the `definitions` that this is, or is in.
std::optional<fs::path> trace_root_of(fs::path folder) {
  for (int above = 0; above <= kFoldersAbove; ++above, folder = folder.parent_path()) {
    if (folder.filename() == "definitions") return folder.parent_path();
  }
  return std::nullopt;
}

std::optional<Task> read_one(const fs::path& given, const std::string&) {
  if (to_lower(given.extension().string()) != ".json") return std::nullopt;
  const fs::path file = fs::absolute(given).lexically_normal();
  const auto root = is_present(file.parent_path() / kWorkloads) ? std::nullopt : trace_root_of(file.parent_path());
  Task task = root ? TraceFolder(*root).read(file) : read_problem(origin_of_problem(file.parent_path(), ""), file);
  if (task.problem < 0) task.problem = 1;
  return task;
}

std::vector<Task> read_folder(const fs::path& given, std::vector<std::string>& skipped) {
  fs::path folder = given;
  for (const char* inner : {"flashinfer_trace/definitions", "definitions"}) {
    if (is_folder(given / inner)) folder = given / inner;
  }
  std::vector<fs::path> files = find_files(folder, ".json");
  const auto is_problem = [](const fs::path& file) { return file.filename() == kDefinition; };
  std::optional<TraceFolder> trace;
  if (const auto root = trace_root_of(folder); root && std::ranges::none_of(files, is_problem)) {
    trace.emplace(*root);
  } else {
    std::erase_if(files, std::not_fn(is_problem));
  }
  std::vector<Task> tasks;
  std::vector<std::string> faults;
  for (const fs::path& file : files) {
    const TaskOrigin origin = trace ? TaskOrigin{file.stem(), 0, -1} : origin_of_problem(folder, file.parent_path());
    try {
      tasks.push_back(trace ? trace->read(folder / file) : read_problem(origin, folder / file));
    } catch (const UserError& error) {
      if (file == kDefinition) throw;
      faults.emplace_back(error.what());
      tasks.emplace_back(origin, "");  // It keeps its number, so that the answers to the others still find them.
    }
  }
  number_problems(tasks);
  std::erase_if(tasks, [](const Task& task) { return task.definition() == nullptr; });
  skipped.insert(skipped.end(), faults.begin(), faults.end());
  return tasks;
}

}  // namespace

const TaskFormat kDefinitions = {.name = "SOL-ExecBench", .read_file = read_one, .read_folder = read_folder};

}  // namespace kettlecorn
