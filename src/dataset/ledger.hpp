// What became of each source and class in the latest build, as tables in the store. The rows' text stays in the results
// of their jobs, so nothing that grows with the run is held in memory.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "spec/drop.hpp"
#include "store/store.hpp"
#include "util/fields.hpp"

namespace kettlecorn {

struct SourceRecord {
  int64_t number = 0;
  std::string label;
  std::string repo_name;
  std::string sha;
  std::string repo_link;
  int64_t stars = 0;
  bool synthetic = false;
  std::string error;
};

struct ClassRecord {
  int64_t number = 0;
  int64_t source = 0;
  std::string name;
  std::string path;
  int64_t line = 0;
  std::vector<std::string> licenses;
  std::optional<Drop> drop;

  // Once it is runnable:
  std::string id;
  std::string task_key;  // of a result with `entry_point` and `python_code`
  // Once it is compiled:
  std::string pair_key;  // of a result with `triton_code`, `original_triton_code` and `ops`
  // Once it is verified:
  std::string verified_on;
  bool pure = false;
  bool dynamic = false;  // it also passed at a second shape
  std::optional<double> max_error;
  std::optional<double> speedup;
};

// A function that was mined is recorded like a class, under the name `function()`.
inline bool is_function_name(std::string_view name) { return name.ends_with("()"); }

struct Counts {
  int64_t classes = 0;
  int64_t runnable = 0;
  int64_t verified = 0;
  int64_t pure = 0;
  int64_t dynamic = 0;
  int64_t rows = 0;
  KC_FIELDS(classes, runnable, verified, pure, dynamic, rows)

  std::map<std::string, int64_t> dropped;
};

class Ledger {
 public:
  // Starts empty. Thread-safe.
  explicit Ledger(Store& store);

  void add(const SourceRecord& source);
  // Replaces any of the same number.
  void add(const ClassRecord& record);
  void add_skipped_file(int64_t source, const std::string& message);

  std::pair<ClassRecord, SourceRecord> find(int64_t number);
  // Puts the class before the others of equal priority.
  void prefer(int64_t number);
  void drop(int64_t number, const Drop& drop);
  // Forgets the links of an earlier build.
  void start_linking_duplicates();
  // Records which class was kept in the place of a duplicate.
  void link_duplicate(int64_t number, int64_t kept);
  // A class's name, file and source, for people.
  std::string origin(int64_t number);

  enum class Counted : uint8_t { All, Classes, Functions };
  Counts count(std::optional<int64_t> source = std::nullopt, Counted counted = Counted::All);
  int64_t count_skipped_files(int64_t source);
  // For one reason, how many classes have each message.
  std::map<std::string, int64_t> count_messages(DropReason reason);

  // How many verified pairs each generator made. With `only_rows`, of those that were not dropped.
  std::map<std::string, int64_t> count_generators(bool only_rows);

  void for_each_source(const std::function<void(const SourceRecord&)>& visit);
  // The classes that were not dropped: mined before synthetic, then by stars, then with a licence, then the preferred,
  // then as they were given. Only `number`, `name`, `id` and the keys are filled in. `visit` may drop the class.
  void for_each_by_priority(const std::function<void(const ClassRecord&)>& visit);
  // The classes that were not dropped, by id.
  void for_each_row(const std::function<void(const ClassRecord&, const SourceRecord&)>& visit);

 private:
  Database* database_;
};

// The whole ledger of any store, in order.
void read_sources(Database& database, const std::function<void(const SourceRecord&)>& visit);
void read_classes(Database& database, const std::function<void(const ClassRecord&)>& visit);
// The number of each duplicate, with that of the class that was kept in its place.
std::map<int64_t, int64_t> read_duplicates(Database& database);

}  // namespace kettlecorn
