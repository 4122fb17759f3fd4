#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <regex>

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

  // The end of the task: get_inputs() and get_init_inputs(), with the values of the size globals and no wrapped lists.
  std::string call(const std::string& name) const {
    const std::string text = task(name);
    const size_t start = text.rfind("def get_inputs");
    std::string call = text.substr(start);
    const auto put = [&](const std::string& pattern, const std::string& value) {
      call = std::regex_replace(call, std::regex("\\b" + pattern + R"((?![\w"=]))"), value);
    };
    const std::regex global(R"(\n(\w+) = ([\[(]?\d[\d, ]*[\])]?)(?=\n))");
    const std::regex number(R"(\d+)");
    for (std::sregex_iterator one(text.begin(), text.end(), global), end; one != end; ++one) {
      const std::string values = one->str(2);
      int index = 0;
      for (std::sregex_iterator item(values.begin(), values.end(), number); item != end; ++item)
        put(one->str(1) + "\\[" + std::to_string(index++) + "\\]", item->str());
      put(one->str(1), values);
    }
    call = std::regex_replace(call, std::regex(R"(,\n {4}(?=[\]}]))"), "");
    return std::regex_replace(std::regex_replace(call, std::regex(",\n {8}"), ", "), std::regex("\n {8}"), "");
  }

  Drop drop(const std::string& name, double timeout_seconds = 60) const {
    return std::get<Drop>(shared_miner().make_task(slice(name), timeout_seconds));
  }

  Scan scan;

 private:
  TempDir folder_;
};

}  // namespace kettlecorn
