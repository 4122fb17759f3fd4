#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sources/limits.hpp"

namespace kettlecorn {

// Unpacks what mining reads (Python, documents, configuration, licences) from a zip or tar archive, which may be
// gzipped, into an empty folder. Only plain files are written, so nothing there can lead outside it. Returns a note for
// each Python file that was left out. Throws UserError if the archive is broken, unsafe or past a limit.
std::vector<std::string> unpack_archive(const std::filesystem::path& archive, const std::filesystem::path& folder,
                                        const SourceLimits& limits = {});

}  // namespace kettlecorn
