#include "worker/preloader.hpp"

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
  std::string package;
  int modules = 0;
  bool changes_process = false;
  KC_FIELDS(package, modules, changes_process)
};
KC_CALL(kTryImport, "preloading.try_import", TriedImport(std::string name));

std::string root_of(const std::string& name) { return name.substr(0, name.find('.')); }

}  // namespace

std::vector<std::string> imported_names(std::string_view source) {
  std::vector<std::string> names;
  std::string prefix;  // "a." within `from a import`
  bool is_in_brackets = false;
  for (const std::string_view whole : split_lines(source)) {
    std::string_view line = trim(whole.substr(0, whole.find('#')));
    if (!is_in_brackets) {
      const size_t keyword = line.starts_with("from ")     ? line.find(" import ")
                             : line.starts_with("import ") ? 0
                                                           : line.npos;
      if (keyword == line.npos) continue;
      prefix = keyword == 0 ? "" : fmt::format("{}.", trim(line.substr(0, keyword).substr(4)));
      line = trim(line.substr(line.find(' ', keyword + 1)));
      is_in_brackets = line.starts_with('(');
      line.remove_prefix(is_in_brackets ? 1 : 0);
    }
    is_in_brackets &= !contains(line, ")");
    for (const std::string_view part : split(line, ',')) {
      const std::string_view name = trim(part).substr(0, trim(part).find_first_of(" );"));
      if (!name.empty()) names.push_back(prefix + std::string(name));
    }
  }
  return names;
}

bool Preloader::begin_trial(const std::string& name) {
  const std::string root = root_of(name);
  if (std::ranges::count(split(kPackages, ' '), root) == 0) return false;
  const std::scoped_lock lock(mutex_);
  if (closed_.contains(root) || seen_.contains(name)) return false;
  seen_.insert(name);
  closed_.insert(root);  // for good, unless the trial goes well
  return true;
}

void Preloader::note(std::string_view source) {
  for (const std::string& name : imported_names(source)) {
    if (!begin_trial(name)) continue;
    const CallResult tried = spawn_().call(kTryImport, {name}, kTimeoutSeconds);
    if (tried.failure || tried.value().changes_process || tried.value().package.empty()) continue;
    if (tried.value().modules >= kLeastModules) preload_(tried.value().package);
    const std::scoped_lock lock(mutex_);
    closed_.erase(root_of(name));
  }
}

}  // namespace kettlecorn
