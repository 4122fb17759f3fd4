#include "mine/modules.hpp"

#include <algorithm>

namespace kettlecorn::mine {
namespace {

std::string join(const std::string& folder, const std::string& relative) {
  return folder.empty() || relative.empty() ? folder + relative : folder + "/" + relative;
}

std::string as_path(std::string dotted) {
  std::ranges::replace(dotted, '.', '/');
  return dotted;
}

std::string last_part(const std::string& key) { return key.substr(key.rfind('/') + 1); }

}  // namespace

std::size_t shared_prefix(const std::string& a, const std::string& b) {
  return static_cast<std::size_t>(std::ranges::mismatch(a, b).in1 - a.begin());
}

std::string parent_key(const std::string& key) {
  const std::size_t slash = key.rfind('/');
  return slash == std::string::npos ? std::string() : key.substr(0, slash);
}

std::string top_module(const std::string& dotted) { return dotted.substr(0, dotted.find('.')); }

std::string ModuleTable::key_of(const std::string& path) const {
  const std::string key = join(root_name_, path.substr(0, path.rfind('.')));
  return key.ends_with("/__init__") ? parent_key(key) : key;
}

void ModuleTable::add(const std::string& path, const Unit* unit) {
  const std::string key = key_of(path);
  for (std::string at = key; !at.empty() && entries_.try_emplace(at).second; at = parent_key(at)) {
    keys_by_name_[last_part(at)].push_back(at);
  }
  // A package hides a file of the same name.
  if (!entries_[key].is_file || path.ends_with("__init__.py")) entries_[key] = {unit, true};
}

const ModuleTable::Entry* ModuleTable::find(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second;
}

bool ModuleTable::is_package(const std::string& folder) const {
  const Entry* entry = find(folder);
  return entry != nullptr && entry->is_file;
}

bool ModuleTable::provides(const std::string& key, const std::string& member) const {
  const Entry* entry = find(key);
  return entry != nullptr && (entry->is_file || (!member.empty() && find(join(key, member)) != nullptr));
}

// True where it cannot be told.
bool ModuleTable::has_member(const std::string& key, const std::string& member) const {
  const Unit* unit = find(key)->unit;
  return member.empty() || member == "*" || unit == nullptr || unit->bindings.contains(member) ||
         !unit->star_imports.empty() || find(join(key, member)) != nullptr;
}

std::optional<std::string> ModuleTable::resolve(const std::string& path, const std::string& module,
                                                const std::string& member) const {
  const std::string folder = parent_key(join(root_name_, path));
  if (const std::size_t dots = std::min(module.find_first_not_of('.'), module.size()); dots > 0) {
    std::string base = folder;
    for (std::size_t level = 1; level < dots; ++level) base = parent_key(base);
    const std::string key = join(base, as_path(module.substr(dots)));
    return provides(key, member) ? std::optional(key) : std::nullopt;
  }
  const std::string top = top_module(module);
  if (top == "torch" || top == "numpy") return std::nullopt;
  const bool is_standard = standard_modules_->contains(top);
  std::vector<std::string> keys = keys_above(folder, as_path(module), is_standard);
  if (!is_standard) std::ranges::copy(keys_elsewhere(folder, as_path(module)), std::back_inserter(keys));
  if (root_aliases_.contains(top)) keys.push_back(root_name_ + as_path(module.substr(top.size())));
  // A file that names itself means a library of that name, unless it is a package that imports its own part.
  std::erase_if(keys, [&](const std::string& key) {
    return !provides(key, member) || (key == key_of(path) && (member.empty() || find(join(key, member)) == nullptr));
  });
  if (keys.empty()) return std::nullopt;
  const auto best = std::ranges::find_if(keys, [&](const std::string& key) { return has_member(key, member); });
  return best == keys.end() ? keys.front() : *best;
}

// Scripts run from their own folder or from one above it. A package's folder is on sys.path only by accident.
std::vector<std::string> ModuleTable::keys_above(const std::string& folder, const std::string& relative,
                                                 bool is_standard) const {
  std::vector<std::string> keys;
  for (const bool packages : {false, true}) {
    for (std::string base = folder;; base = parent_key(base)) {
      const bool may_hide_standard = base == folder && !packages;
      if (is_package(base) == packages && (!is_standard || may_hide_standard)) keys.push_back(join(base, relative));
      if (base.empty()) break;
    }
  }
  return keys;
}

// For `src/` layouts and sys.path.append: the matches under any folder that is not a package, nearest first.
std::vector<std::string> ModuleTable::keys_elsewhere(const std::string& folder, const std::string& relative) const {
  const auto named = keys_by_name_.find(last_part(relative));
  if (named == keys_by_name_.end()) return {};
  std::vector<std::string> keys;
  for (const std::string& key : named->second) {
    if (!key.ends_with("/" + relative)) continue;
    const std::string base = key.substr(0, key.size() - relative.size() - 1);
    if (base != folder && (!is_package(base) || search_folders_.contains(last_part(base)))) keys.push_back(key);
  }
  std::ranges::stable_sort(keys, std::greater(), [&](const std::string& key) { return shared_prefix(key, folder); });
  return keys;
}

}  // namespace kettlecorn::mine
