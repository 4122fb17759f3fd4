// Finds the nn.Module subclasses of a repository. No code of the repository runs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "mine/slice.hpp"
#include "spec/drop.hpp"
#include "syntax/parser.hpp"

namespace kettlecorn {

struct ModuleClass {
  std::string name;
  std::string path;  // relative to the root
  int line = 0;
  Outcome<Slice> slice;
};

// A Python file that could not be read or parsed.
struct SkippedFile {
  std::string path;
  std::string message;
};

struct Scan {
  std::vector<ModuleClass> classes;  // by path, then line
  std::vector<SkippedFile> skipped;
};

// A package that the repository imports. Slices take code from it as from the repository, but it gives no classes.
struct PackageCode {
  std::string name;              // with its version
  std::filesystem::path module;  // the folder or file that is imported

  // Where one of Slice::files() is, if it is the package's.
  std::optional<std::filesystem::path> locate(std::string_view file) const;
  bool operator==(const PackageCode&) const = default;
};

struct ScanOptions {
  // After the classes, find the top-level functions on tensors. Each becomes a module, and is named `function()`.
  bool functions = false;
  std::vector<PackageCode> packages{};

  bool operator==(const ScanOptions&) const = default;
};

// Hidden folders and virtual environments are passed over, and no link is followed out of the folder. A single file is
// read alone, without its neighbours. A path that does not exist is a UserError.
Scan scan_sources(const std::filesystem::path& folder_or_file, Parser& parser, const ScanOptions& options = {});

}  // namespace kettlecorn
