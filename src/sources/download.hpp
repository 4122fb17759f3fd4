#pragma once

#include <filesystem>
#include <string>

#include "sources/source.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {

// Saves an archive at a URL, or a package's source archive or wheel, as `file`. The Python package
// `kettlecorn.download` does it, and not pip, which would run the package's set-up code. Returns a package's link.
std::string download_file(const Source& source, const WorkerSettings& settings, const std::filesystem::path& file);

}  // namespace kettlecorn
