// Packages come straight from an index's files, without pip, which would run their set-up code.
#pragma once

#include <filesystem>
#include <string>

#include "sources/pip_settings.hpp"
#include "sources/source.hpp"

namespace kettlecorn {

// Saves a release's source archive, or else a wheel of it, as `file`, and checks it against the index's SHA-256. With
// no version it takes the newest final release that has not been yanked.
Provenance download_package(const Source& source, const PipSettings& settings, const std::filesystem::path& file);

// Saves what is at a URL as `file`, and returns its SHA-256.
std::string download_file(const std::string& url, HttpOptions options, const std::filesystem::path& file);

}  // namespace kettlecorn
