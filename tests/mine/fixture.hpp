#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <map>

#include "mine/miner.hpp"
#include "mine/scan.hpp"
#include "syntax/shared_parser.hpp"
#include "util/files.hpp"

namespace kettlecorn {

using Files = std::map<std::string, std::string>;

inline const std::string kImports = "import torch\nfrom torch import nn\n";

inline Miner& shared_miner() {
  static Miner miner(WorkerSettings::from_environment(), shared_parser());
  return miner;
}

// A small repository on disk, scanned.
class TestRepository {
 public:
  explicit TestRepository(const Files& files) {
    for (const auto& [path, text] : files) write_file(root() / path, text);
    rescan();
  }

  fs::path root() const { return folder_.path() / "project"; }
  void rescan() { scan = scan_sources(root(), shared_parser()); }

  std::vector<std::string> names() const {
    std::vector<std::string> found;
    found.reserve(scan.classes.size());
    for (const ModuleClass& module : scan.classes) found.push_back(module.name);
    return found;
  }

  // The first class of that name, in the file at `path` if one is given.
  const Slice& slice(const std::string& name, const std::string& path = "") const {
    for (const ModuleClass& module : scan.classes) {
      if (module.name == name && (path.empty() || module.path == path)) return std::get<Slice>(module.slice);
    }
    throw std::logic_error("the scan did not find " + name);
  }

  std::string task(const std::string& name, const std::string& path = "") const {
    const Outcome<Mined> outcome = shared_miner().make_task(slice(name, path), 60);
    if (const auto* drop = std::get_if<Drop>(&outcome))
      throw std::logic_error(to_string(drop->reason) + ": " + drop->message);
    return std::get<Mined>(outcome).task.source();
  }

  // The end of the task: get_inputs() and get_init_inputs().
  std::string call(const std::string& name) const {
    const std::string text = task(name);
    return text.substr(text.rfind("def get_inputs"));
  }

  Drop drop(const std::string& name, double timeout_seconds = 60) const {
    return std::get<Drop>(shared_miner().make_task(slice(name), timeout_seconds));
  }

  Scan scan;

 private:
  TempDir folder_;
};

}  // namespace kettlecorn
