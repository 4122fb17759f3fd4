#pragma once

#include <string>

#include "store/store.hpp"
#include "synth/sampled_tasks.hpp"
#include "util/json_fwd.hpp"

namespace kettlecorn::synth {

// The folder that tasks are written to. No file that a user wrote or changed is replaced.
class TaskFolder {
 public:
  // Where the folder keeps its store: hidden, so that it is no part of the task set.
  static fs::path store_in(const fs::path& folder) { return folder / kSynthStore; }

  // Throws a UserError if it holds tasks that were sampled with other settings, since the two sets would mix.
  TaskFolder(fs::path folder, Store& store, const Json& settings);

  // False if the user's file of that name was left in its place.
  bool write(const std::string& name, std::string_view content);
  bool holds(const std::string& name, std::string_view content) const;
  // Also removes the task that had this number before, as when a model has been asked again with more tokens.
  bool write_task(int64_t number, const std::string& name, std::string_view source);

 private:
  bool is_untouched(const std::string& name) const;

  fs::path folder_;
  Store* store_;
};

}  // namespace kettlecorn::synth
