// Which file an import means, without knowing how the repository's author set sys.path.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "mine/unit.hpp"

namespace kettlecorn::mine {

// A module's key is its path without ".py" or "/__init__.py", under the name of the root folder: "repo/pkg/layers".
class ModuleTable {
 public:
  struct Entry {
    const Unit* unit = nullptr;  // null for a folder with no __init__.py, and for a file that did not parse
    bool is_file = false;
  };

  ModuleTable(std::string root_name, const NameSet& standard_modules)
      : root_name_(std::move(root_name)), standard_modules_(&standard_modules) {}

  void add(const std::string& path, const Unit* unit);
  // The name of a folder that some file puts on sys.path, so that it is searched even if it is a package.
  void add_search_folder(const std::string& name) { search_folders_.insert(name); }
  // A name under which the root folder is imported, besides its own.
  void add_root_alias(const std::string& name) { root_aliases_.insert(name); }
  const std::string& root_name() const { return root_name_; }
  const Entry* find(const std::string& key) const;
  std::string key_of(const std::string& path) const;

  // The key of `module` ("a.b" or "..a") as the file at `path` imports it, or nothing if the repository lacks it.
  // `member` is what the import takes from the module, if anything. Among copies, one that has the member wins.
  std::optional<std::string> resolve(const std::string& path, const std::string& module,
                                     const std::string& member) const;

 private:
  bool is_package(const std::string& folder) const;
  bool provides(const std::string& key, const std::string& member) const;
  bool has_member(const std::string& key, const std::string& member) const;
  std::vector<std::string> keys_above(const std::string& folder, const std::string& relative, bool is_standard) const;
  std::vector<std::string> keys_elsewhere(const std::string& folder, const std::string& relative) const;

  std::string root_name_;
  const NameSet* standard_modules_;
  NameSet search_folders_ = {"src"};
  NameSet root_aliases_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::vector<std::string>> keys_by_name_;
};

// How many bytes two paths share at their start.
std::size_t shared_prefix(const std::string& a, const std::string& b);
// "a/b" for "a/b/c", and "" for "a".
std::string parent_key(const std::string& key);
// "a" for "a.b.c".
std::string top_module(const std::string& dotted);

}  // namespace kettlecorn::mine
