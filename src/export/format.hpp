// The formats that `export` writes. Each is a file in formats/, and a line in the table of format.cpp.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "export/source.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn::exporting {

struct Exchange {
  std::string reply;
  std::string feedback;
  bool is_learned = false;
};

// A solution that has passed the filters.
struct Example {
  const Entry& entry;
  const Solution& solution;
  const Task& task;    // the entry's, in KernelBench's form
  std::string system;  // empty if there is no system message
  std::string prompt;
  std::string reply;
  Style style;                  // never Auto
  std::vector<Exchange> turns;  // of a conversation, in the place of `reply`
  std::string rejected;         // a worse reply
  std::string_view chosen_for;
};

// One line of a file, or one file of a folder.
struct Record {
  std::string text;
  std::filesystem::path name;
  std::string listing;  // a file's line in the folder's manifest
};

enum class Container : uint8_t { JsonLines, JsonArray, TaskFolder };

// What one record is made from.
enum class Unit : uint8_t { Solution, Conversation, Preference };

struct Format {
  std::string_view name;  // for --format
  Container container;
  Record (*record)(const Example&);
  // Its records have one of `key_fields`, and may have `other_fields`. They tell an earlier export, which may be
  // replaced, from someone's own file.
  std::vector<std::string_view> key_fields;
  std::vector<std::string_view> other_fields;
  bool has_styles = false;  // --style applies
  Unit unit = Unit::Solution;

  bool holds_tasks() const { return container == Container::TaskFolder; }
};

// The first is the default.
const std::vector<Format>& all_formats();

Json message_of(const char* role, const std::string& content);
// The system message, if there is one, and the prompt.
Json opening_messages(const Example& example);

// Adds the task's source and licences.
void add_origin(const Entry& entry, Json& json);
// A format's own fields, followed by those that all records have: the task's ids, the speedup and the origin.
Record json_record(Json fields, const Example& example);
// Whether json_record() could have written this, for any format.
bool is_json_record(const Json& record);

}  // namespace kettlecorn::exporting
