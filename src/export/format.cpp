#include "export/format.hpp"

#include <algorithm>
#include <set>

#include "util/json.hpp"

namespace kettlecorn::exporting {

Format sft_format(), alpaca_format(), tasks_format(), turns_format(), preference_format();

const std::vector<Format>& all_formats() {
  static const std::vector<Format> table = {sft_format(), alpaca_format(), tasks_format(), turns_format(),
                                            preference_format()};
  return table;
}

Json message_of(const char* role, const std::string& content) { return {{"role", role}, {"content", content}}; }

Json opening_messages(const Example& example) {
  Json messages = Json::array();
  if (!example.system.empty()) messages.push_back(message_of("system", example.system));
  messages.push_back(message_of("user", example.prompt));
  return messages;
}

void add_origin(const Entry& entry, Json& json) {
  for (const auto& [field, value] : entry.origin) json[field] = value;
  if (entry.licences) json["licenses"] = *entry.licences;
}

Record json_record(Json fields, const Example& example) {
  const Task& task = example.entry.task;
  fields["task_id"] = task.name;
  if (task.level > 0) fields["level"] = task.level;
  fields["problem_id"] = task.problem;
  if (example.solution.speedup) fields["speedup"] = *example.solution.speedup;
  add_origin(example.entry, fields);
  return {dump_json(fields)};
}

bool is_json_record(const Json& record) {
  static const auto known = [] {
    std::set<std::string_view> fields = {"task_id", "level",       "problem_id", "speedup",  "repo_name",  "repo_link",
                                         "sha",     "source_path", "model",      "licenses", "module_name"};
    for (const Format& format : all_formats()) {
      fields.insert(format.key_fields.begin(), format.key_fields.end());
      fields.insert(format.other_fields.begin(), format.other_fields.end());
    }
    return fields;
  }();
  if (!record.is_object() || !record.contains("task_id") || !record.contains("problem_id")) return false;
  for (const auto& item : record.items()) {
    if (!known.contains(item.key())) return false;
  }
  return std::ranges::any_of(all_formats(), [&](const Format& format) {
    return std::ranges::any_of(format.key_fields, [&](std::string_view field) { return record.contains(field); });
  });
}

}  // namespace kettlecorn::exporting
