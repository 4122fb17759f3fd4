// A build's ledger, read back from a store that may still be in use.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dataset/ledger.hpp"
#include "util/names.hpp"

namespace kettlecorn {

enum class BuildStage : uint8_t { Mining, Compiling, Verifying, Filtering };
inline constexpr auto kBuildStages = names_of<BuildStage>("mining", "compiling", "verifying", "filtering");

struct LoggedSource : SourceRecord {
  Counts counts;
  std::vector<std::string> skipped_files;

  const std::string& name() const { return repo_name.empty() ? label : repo_name; }
};

struct LoggedClass : ClassRecord {
  size_t source_index = 0;
  std::optional<int64_t> uuid;  // a row's number, once the build has finished
  std::optional<size_t> kept;   // for a duplicate, the index of the class that was kept

  // The last one that it reached.
  BuildStage stage() const;
};

struct LoggedBuild {
  // If not, classes may be missing, and those that look like rows may yet be dropped as duplicates.
  bool finished = false;
  std::string settings = "{}";  // JSON
  Counts counts;
  std::vector<LoggedSource> sources;
  std::vector<LoggedClass> classes;
};

LoggedBuild read_build_log(StoreSnapshot& store);

// What the stages that a class reached made of it.
struct ClassCode {
  std::optional<std::string> task;
  std::optional<std::string> candidate;
  std::vector<std::string> ops;
  std::string generator;
  std::vector<std::string> families;
  std::string fallback_cause;  // why the kernel writer did not make the pair
};
ClassCode logged_code(StoreSnapshot& store, const ClassRecord& record);

// One sentence for people.
std::string_view meaning_of(DropReason reason);

}  // namespace kettlecorn
