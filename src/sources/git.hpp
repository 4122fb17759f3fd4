#pragma once

#include <filesystem>
#include <optional>

#include "sources/source.hpp"

namespace kettlecorn {

// Saves one commit of a repository as the tar file `file`, working in the folder around it. Nothing is checked out, so
// no hook, filter, submodule or link of the repository takes effect. The user's own git configuration applies.
Provenance download_commit(const Source& source, const std::filesystem::path& file);

struct Checkout {
  std::filesystem::path root;
  Provenance provenance;
};

// The git checkout that tracks this file or folder, if there is one. If what mining reads there is not as the commit
// has it, the `sha` ends in "-dirty", as in `git describe`, and the link is the repository's.
std::optional<Checkout> find_checkout(const std::filesystem::path& path);

}  // namespace kettlecorn
