// Which package of the index an import means. Anyone can publish under a name such as `utils`, so an import's name is
// not enough: the repository must declare the package, or it must be a well-known one.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sources/source.hpp"

namespace kettlecorn {

class Requirements {
 public:
  // Reads requirements files, set-up files, conda environments and `pip install` in documents. Nothing is run.
  explicit Requirements(const std::filesystem::path& root);

  // Nothing if the name is unknown, or that of a file or folder in the repository. The `packages` that were fetched for
  // it may give a name or a version where it gives none.
  std::optional<Source> source_of(const std::string& import,
                                  const std::vector<std::filesystem::path>& packages = {}) const;

 private:
  // Of a package, only its metadata and the set-up files at its root count.
  Requirements(const std::filesystem::path& root, bool is_package);

  void read(const std::filesystem::path& file);
  void add(std::string_view requirement);
  std::optional<Source> declared(const std::string& import) const;

  bool is_package_;
  std::map<std::string, std::string> versions_;  // by normalised name: a specifier such as ">=1,<2", or none
  std::set<std::string> own_names_;
  std::set<std::string> private_;  // what lists that name another index declare
};

}  // namespace kettlecorn
