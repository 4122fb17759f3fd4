#pragma once

#include <mutex>

#include "llm/trajectory.hpp"
#include "store/store.hpp"
#include "util/json.hpp"

namespace kettlecorn::llm {

// What the samples in a run folder of generate share, by flag. An empty object for any other folder.
Json read_sample_settings(const fs::path& folder);

// The run folder of generate, which holds one model's samples under one prompt and one way of sampling. Thread-safe.
class SampleFolder {
 public:
  // `settings` are what all samples must share, by flag. Throws a UserError if the folder's differ, unless they are
  // `unused` by this run's tasks.
  SampleFolder(Store& store, Json settings, const std::vector<std::string>& unused = {});

  // Throws a UserError if a sample of this task, with at most these turns, would replace what it could not write again.
  void check(const SampleName& name, const Task& task, int turns) const;
  // A sample that already has replies keeps its prompt: one worded otherwise by this release would miss them in the
  // store.
  void keep_prompt(Trajectory& trajectory) const;
  // An answer that has been edited since we wrote it stays.
  void write(const Trajectory& trajectory);

 private:
  Store* store_;
  Json settings_;
  std::once_flag settled_;
};

}  // namespace kettlecorn::llm
