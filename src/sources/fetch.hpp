#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sources/source.hpp"
#include "worker/settings.hpp"

namespace kettlecorn {

// A source as files on this machine.
struct Fetched {
  std::filesystem::path path;  // the folder or file to mine
  std::filesystem::path root;  // of the repository or package: `path` itself, or a folder above it
  Provenance provenance;
  std::vector<std::string> left_out;  // Python files that were not unpacked, and why
};

// Thread-safe. What is downloaded or unpacked is kept in `cache`, so that a resumed run sees the same commit or release
// even if a newer one has come out, and needs no network.
class Fetcher {
 public:
  // `scratch` is on the same file system as `cache`.
  Fetcher(std::filesystem::path cache, std::filesystem::path scratch, WorkerSettings settings)
      : cache_(std::move(cache)), scratch_(std::move(scratch)), settings_(std::move(settings)) {}

  // Throws a UserError that says what is wrong with the source.
  Fetched fetch(const Source& source) const;
  // Throws an InternalError if the disk is full, which would explain any failure.
  void require_room() const;

 private:
  Provenance download(const Source& source, const std::filesystem::path& file) const;
  void fill(const Source& source, const std::filesystem::path& entry) const;

  std::filesystem::path cache_;
  std::filesystem::path scratch_;
  WorkerSettings settings_;
};

}  // namespace kettlecorn
