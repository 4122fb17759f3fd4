#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace kettlecorn {

// Whether a file of this name may say how its folder is licensed: a licence file, or a package's metadata.
bool states_licence(const std::filesystem::path& file);

// Finds the licences that cover the files of one repository or package. Nothing in it is run.
class LicenceFinder {
 public:
  explicit LicenceFinder(std::filesystem::path root) : root_(std::move(root)) {}

  // The SPDX identifiers stated in the file's header, in its folder and in each folder above it, up to the root: code
  // that a repository took from elsewhere keeps its own terms. `file` is relative to the root.
  std::set<std::string> of(const std::filesystem::path& file);

 private:
  std::filesystem::path root_;
  std::map<std::filesystem::path, std::vector<std::string>> stated_;
};

}  // namespace kettlecorn
