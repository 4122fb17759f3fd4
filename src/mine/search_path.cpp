#include "mine/search_path.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

constexpr std::size_t kModulesThatShowAnAlias = 3;

// The folder's name is often put together away from where it is added, so all strings of the file count.
void add_search_folders(const Unit& unit, ModuleTable& modules) {
  if (!contains(unit.tree.source(), "sys.path.")) return;
  for (const Node& node : unit.tree.root().walk()) {
    if (!node.is(Kind::string)) continue;
    std::string_view path = node.text();
    if (path.ends_with('/')) path.remove_suffix(1);
    modules.add_search_folder(std::string(path.substr(path.rfind('/') + 1)));
  }
}

// A download's root has no name, and a checkout's need not be the package's. A name is the root's if every module
// that is imported under it is there.
void add_root_aliases(const std::deque<Unit>& units, ModuleTable& modules) {
  std::map<std::string, NameSet> found;
  NameSet refuted;
  for (const Unit& unit : units) {
    for (const Node* statement : unit.statements) {
      const std::string& module = statement->text();
      if (unit.is_snippet || !statement->is(Kind::import_from) || module.starts_with('.') || !contains(module, "."))
        continue;
      const std::string top = top_module(module);
      const std::string key = modules.root_name() + replace_all(module.substr(top.size()), ".", "/");
      const bool is_there = modules.find(key) != nullptr && key != modules.key_of(unit.path);
      (is_there ? found[top] : refuted).insert(is_there ? key : top);
    }
  }
  const ModuleTable::Entry* root = modules.find(modules.root_name());
  const std::size_t needed = root != nullptr && root->is_file ? kModulesThatShowAnAlias - 1 : kModulesThatShowAnAlias;
  for (const auto& [name, keys] : found) {
    if (!refuted.contains(name) && keys.size() >= needed) modules.add_root_alias(name);
  }
}

}  // namespace

void extend_search_path(const std::deque<Unit>& units, ModuleTable& modules) {
  for (const Unit& unit : units) add_search_folders(unit, modules);
  add_root_aliases(units, modules);
}

}  // namespace kettlecorn::mine
