#include "build/preloader.hpp"

#include <algorithm>

#include "worker/call.hpp"
#include "worker/parent.hpp"

namespace kettlecorn {
namespace {

using syntax::Kind;

constexpr int kLeastModules = 30;
constexpr double kTimeoutSeconds = 60;

struct TriedImport {
  std::string package;
  int modules = 0;
  bool changes_process = false;
  KC_FIELDS(package, modules, changes_process)
};
KC_CALL(kTryImport, "preloading.try_import", TriedImport(std::string name));

// `from a import b` gives "a.b", since that may be a package.
std::vector<std::string> imported_names(const syntax::Tree& tree) {
  std::vector<std::string> names;
  for (const syntax::Node& node : tree.root().walk()) {
    if (!node.is(Kind::alias)) continue;
    names.push_back(node.parent()->is(Kind::import_from) ? node.parent()->text() + "." + node.text() : node.text());
  }
  return names;
}

}  // namespace

bool Preloader::is_new(const std::string& name) {
  const std::string root = name.substr(0, name.find('.'));
  if (root == "torch" || std::ranges::count(parser_->vocabulary().standard_modules, root) > 0) return false;
  const std::scoped_lock lock(mutex_);
  return seen_.insert(name).second;
}

void Preloader::note(const Task& task) {
  const auto parsed = parser_->parse(task.source());
  const auto* tree = std::get_if<syntax::Tree>(&parsed);
  if (tree == nullptr) return;
  for (const std::string& name : imported_names(*tree)) {
    if (!is_new(name)) continue;
    const CallResult tried = run_->judge().live().spawn_on_cpu().call(kTryImport, {name}, kTimeoutSeconds);
    if (!tried.failure && tried.value().modules >= kLeastModules && !tried.value().changes_process) {
      import_in_parents(tried.value().package);
    }
  }
}

}  // namespace kettlecorn
