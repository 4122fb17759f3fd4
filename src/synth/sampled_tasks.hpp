// Tells the tasks that `synth` sampled from the other files in its folder.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "store/store.hpp"

namespace kettlecorn {

// Where a folder of `synth` keeps its store, and that store's keys: for its settings, and for a written file's hash.
inline constexpr const char* kSynthStore = ".synth";
inline constexpr const char* kSynthSettingsKey = "synth settings";
inline std::string synth_hash_key(const std::string& name) { return "synth wrote " + name; }

class SampledTasks {
 public:
  // Their text comes from Kettlecorn's catalogue, so they have its licence.
  static constexpr const char* kLicence = "MIT";

  // False for a file that has been edited, and for one that a language model wrote, whose terms we do not know.
  bool contains(const fs::path& file);

 private:
  std::map<fs::path, std::unique_ptr<StoreSnapshot>> stores_;  // null for a folder with no sampled tasks
};

}  // namespace kettlecorn
