// The run folder of `trajectories`: generate's files, and a log from which a merge can write them again.
#pragma once

#include <mutex>

#include "llm/sample_folder.hpp"
#include "trajectories/lesson.hpp"

namespace kettlecorn::trajectories {

// In the place of a model's name.
inline constexpr const char* kAuthor = "kettlecorn-writer";

struct Report {
  std::string text;
  std::string json;
  int64_t internal_errors = 0;
  bool is_empty = false;  // there were rows, and none gave a trajectory
};

// Thread-safe.
class Output {
 public:
  // `settings` are a run's, with its `kind`. Throws a UserError if the folder holds other samples.
  Output(Store& store, const Json& settings);

  // `key` is where the store has the result; empty if it was not kept.
  void add(int64_t job, const std::string& key, const RowResult& result);
  // Those of a shard, whose results this store already has.
  void add_all(StoreSnapshot& shard);
  Report finish();

 private:
  void count(const RowResult& result);

  Store& store_;
  Json settings_;
  llm::SampleFolder folder_;
  std::mutex mutex_;
  int64_t rows_ = 0;
  std::map<std::string, int64_t> dropped_;
  std::map<std::string, std::string> first_messages_;  // by the reason to drop
  std::map<size_t, int64_t> by_turns_;
  std::map<std::string, std::map<std::string, int64_t>> attempts_;  // by name and result
  std::vector<double> gains_;                                       // of each timed ladder
};

}  // namespace kettlecorn::trajectories
