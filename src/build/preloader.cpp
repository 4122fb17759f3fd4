#include "build/preloader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/text.hpp"
#include "worker/call.hpp"

namespace kettlecorn {
namespace {

constexpr int kLeastModules = 30;
constexpr double kTimeoutSeconds = 60;
// A parent has no sandbox, and other packages may act when they are imported, as by asking a server for updates.
constexpr std::string_view kPackages = "PIL matplotlib networkx pandas scipy skimage sklearn sympy timm transformers";

struct TriedImport {
  std::string imported;  // "package:" or "package:Class"
  int modules = 0;
  bool changes_process = false;
  KC_FIELDS(imported, modules, changes_process)
};
KC_CALL(kTryImport, "preloading.try_import", TriedImport(std::string name));

// A guess from the lines, since a wrong one costs only time. `from a import b` gives "a.b", which may be a package.
std::vector<std::string> imported_names(std::string_view source) {
  std::vector<std::string> names;
  for (const std::string_view line : split_lines(source)) {
    const std::vector<std::string_view> words = split(trim(line.substr(0, line.find(','))), ' ');
    if (words.size() >= 2 && words[0] == "import") names.emplace_back(words[1]);
    if (words.size() >= 4 && words[0] == "from" && words[2] == "import") {
      names.push_back(fmt::format("{}.{}", words[1], words[3]));
    }
  }
  return names;
}

std::string root_of(const std::string& name) { return name.substr(0, name.find('.')); }

}  // namespace

bool Preloader::is_new(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return !closed_.contains(root_of(name)) && imports_.try_emplace(name).second;
}

void Preloader::try_import(const std::string& name) {
  const CallResult tried = run_->judge().live().spawn_on_cpu().call(kTryImport, {name}, kTimeoutSeconds);
  const std::scoped_lock lock(mutex_);
  if (tried.failure || tried.value().changes_process || tried.value().imported.empty()) {
    closed_.insert(root_of(name));
  } else if (tried.value().modules >= kLeastModules) {
    imports_[name] = tried.value().imported;
  }
}

std::vector<std::string> Preloader::worth_importing(std::string_view source) {
  std::vector<std::string> found;
  for (const std::string& name : imported_names(source)) {
    if (std::ranges::count(split(kPackages, ' '), root_of(name)) == 0) continue;
    if (is_new(name)) try_import(name);
    const std::scoped_lock lock(mutex_);
    if (!imports_[name].empty()) found.push_back(imports_[name]);
  }
  return found;
}

}  // namespace kettlecorn
