#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "util/http.hpp"

namespace kettlecorn {

// Where `pip download` would look for a package, and how it would connect.
struct PipSettings {
  std::vector<std::string> indexes;
  std::vector<std::string> find_links;  // folders, or pages of links
  HttpOptions http;
};

// Reads pip's configuration files and PIP_* variables, in pip's order. `prefix` is the Python environment's folder.
PipSettings read_pip_settings(const std::filesystem::path& prefix);

}  // namespace kettlecorn
