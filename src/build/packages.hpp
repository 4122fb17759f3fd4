// `--fetch-packages`: a class that is lost to a missing package is sliced again, together with that package's code.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "mine/scan.hpp"
#include "sources/fetch.hpp"
#include "util/status_line.hpp"

namespace kettlecorn {

struct FoundClass;

struct FetchedPackage {
  PackageCode code;
  std::filesystem::path root;  // where its licence is
};

// Fetches each package once. Thread-safe.
class PackageFetcher {
 public:
  PackageFetcher(Fetcher fetcher, StatusLine& status) : fetcher_(std::move(fetcher)), status_(&status) {}

  // Nothing if it cannot be had, is not pure Python, is too large or lacks the module. The status line then says so.
  std::optional<FetchedPackage> fetch(const Source& requirement, const std::string& import);

 private:
  Fetcher fetcher_;
  StatusLine* status_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, std::optional<FetchedPackage>> fetched_;
};

// Gives each of a source's classes its FoundClass::with_package.
void offer_packages(std::vector<FoundClass>& classes, const Fetched& source, PackageFetcher& fetcher, Parser& parser);

}  // namespace kettlecorn
