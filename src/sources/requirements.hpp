// Which package of the index an import means. Anyone can publish under a name such as `utils`, so an import's name is
// not enough: the repository must declare the package, or it must be a well-known one.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "sources/source.hpp"

namespace kettlecorn {

class Requirements {
 public:
  // Reads requirements files, set-up files, conda environments and `pip install` in documents. Nothing is run.
  explicit Requirements(const std::filesystem::path& root);

  // Also takes what a fetched package declares. Versions that are stated already stay.
  void add_declared_by(const std::filesystem::path& package);
  // Nothing if the name is unknown, or that of a file or folder in the repository.
  std::optional<Source> source_of(const std::string& import) const;

 private:
  void read(const std::filesystem::path& file);
  void add(std::string_view requirement);

  std::map<std::string, std::string> versions_;  // by normalised name: a specifier such as ">=1,<2", or none
  std::set<std::string> own_names_;
};

}  // namespace kettlecorn
