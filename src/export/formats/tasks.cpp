// A folder of tasks in KernelBench's layout, without answers.
#include <fmt/core.h>

#include <algorithm>

#include "export/format.hpp"
#include "spec/code_names.hpp"
#include "spec/split.hpp"
#include "util/files.hpp"
#include "util/json.hpp"

namespace kettlecorn::exporting {
namespace {

// As in KernelBench: the problem's number, and its name.
fs::path file_name(const Task& task) {
  const std::string number = fmt::format("{}_", task.problem);
  std::string name = task.name.substr(task.name.rfind('/') + 1);
  name = name.starts_with(number) ? name.substr(number.size()) : task.entry_point();
  std::ranges::replace_if(
      name, [](char c) { return !is_name_char(c); }, '_');
  const std::string file = number + (name.empty() ? "task" : name.substr(0, 200)) + ".py";
  return task.level > 0 ? fs::path(fmt::format("level{}", task.level)) / file : fs::path(file);
}

Record record(const Example& example) {
  const Entry& entry = example.entry;
  const fs::path name = file_name(entry.task);
  Json listing = {{"file", name.string()}, {"task_id", entry.task.name}};
  add_origin(entry, listing);
  // Renaming its class must not move the task to the other split, here or in a dataset that is built from this folder.
  const Task renamed({name.stem().string(), entry.task.level}, example.task.source(), example.task.entry_point());
  return {keeping_split_id(renamed, entry.split_id).source(), name, dump_json(listing)};
}

}  // namespace

Format tasks_format() { return {.name = "tasks", .container = Container::TaskFolder, .record = record}; }

}  // namespace kettlecorn::exporting
