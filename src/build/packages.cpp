#include "build/packages.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "build/scanner.hpp"
#include "mine/reader.hpp"
#include "sources/licence.hpp"
#include "sources/requirements.hpp"
#include "sources/spdx.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/text.hpp"
#include "util/transformed.hpp"

namespace kettlecorn {
namespace {

// Its syntax trees take many times as much memory.
constexpr uintmax_t kMaxPythonBytes = 8 << 20;
constexpr size_t kMaxPackagesForAClass = 4;
constexpr size_t kScansKept = 2;

fs::path find_module(const fs::path& root, const std::string& import) {
  for (const char* folder : {"", "src", "lib", "python"}) {
    for (const std::string& name : {import, import + ".py"}) {
      if (is_present(root / folder / name)) return root / folder / name;
    }
  }
  throw UserError("it has no module " + import);
}

void check_size(const fs::path& module) {
  uintmax_t bytes = 0;
  for (const fs::path& file : is_folder(module) ? mine::list_repository(module) : std::vector{module})
    bytes += file.extension() == ".py" ? fs::file_size(file) : 0;
  if (bytes > kMaxPythonBytes) throw UserError(fmt::format("it has more than {} MiB of Python", kMaxPythonBytes >> 20));
}

// A wheel's folder of metadata, and a source archive's own, are named NAME-VERSION.
std::string release_name(const fs::path& root, const std::string& name) {
  for (const fs::path& entry : fs::directory_iterator(root)) {
    if (entry.extension() == ".dist-info") return entry.stem();
  }
  return contains(root.filename().string(), "-") ? root.filename().string() : name;
}

// Code with no licence of its own must not pass for being under that of the code beside it.
std::vector<std::string> licences_with(const std::vector<std::string>& own, const Slice& slice,
                                       const std::vector<FetchedPackage>& packages) {
  std::set<std::string> ids(own.begin(), own.end());
  if (ids.empty()) ids.emplace(kUnknownLicence);
  const std::vector<std::string> files = slice.files();
  for (const auto& [code, root] : packages) {
    LicenceFinder finder(root);
    std::set<std::string> found = finder.of(code.module.lexically_relative(root));
    for (const std::string& file : files) {
      if (const auto on_disk = code.locate(file)) found.merge(finder.of(on_disk->lexically_relative(root)));
    }
    if (found.empty()) found.emplace(kUnknownLicence);
    ids.merge(found);
  }
  return {ids.begin(), ids.end()};
}

// One source, scanned again with each set of packages that its classes ask for.
class Rescanner : public std::enable_shared_from_this<Rescanner> {
 public:
  Rescanner(Fetched source, PackageFetcher& fetcher, Parser& parser)
      : source_(std::move(source)), fetcher_(&fetcher), parser_(&parser) {}

  void offer(FoundClass& found, const ClassRecord& plain, std::vector<FetchedPackage> packages) {
    if (packages.size() == kMaxPackagesForAClass) return;
    found.with_package = [self = shared_from_this(), plain, packages = std::move(packages)](const std::string& import) {
      return self->add_package(plain, packages, import);
    };
  }

 private:
  std::optional<FoundClass> add_package(const ClassRecord& plain, std::vector<FetchedPackage> packages,
                                        const std::string& import) {
    if (std::ranges::any_of(packages, [&](const FetchedPackage& had) { return had.code.module.stem() == import; }))
      return std::nullopt;
    const std::scoped_lock lock(mutex_);
    if (!requirements_) requirements_.emplace(is_folder(source_.path) ? source_.root : fs::path());
    const std::optional<Source> requirement =
        requirements_->source_of(import, transformed(packages, &FetchedPackage::root));
    const std::optional<FetchedPackage> package = requirement ? fetcher_->fetch(*requirement, import) : std::nullopt;
    if (!package) return std::nullopt;
    packages.push_back(*package);
    const fs::path folder = is_folder(source_.path) ? source_.path : source_.path.parent_path();
    for (const ModuleClass& found :
         scan({is_function_name(plain.name), transformed(packages, &FetchedPackage::code)}).classes) {
      const auto* slice = std::get_if<Slice>(&found.slice);
      if (slice == nullptr || found.name != plain.name || found.line != plain.line ||
          (folder / found.path).lexically_relative(source_.root) != plain.path)
        continue;
      FoundClass again = {plain, *slice};
      again.record.licenses = licences_with(plain.licenses, *slice, packages);
      offer(again, plain, std::move(packages));
      return again;
    }
    return std::nullopt;
  }

  const Scan& scan(const ScanOptions& options) {
    const auto kept = std::ranges::find(scans_, options, [](const auto& entry) { return entry.first; });
    if (kept != scans_.end()) return kept->second;
    if (scans_.size() == kScansKept) scans_.pop_front();
    return scans_.emplace_back(options, scan_sources(source_.path, *parser_, options)).second;
  }

  const Fetched source_;
  PackageFetcher* fetcher_;
  Parser* parser_;
  std::mutex mutex_;
  std::optional<Requirements> requirements_;
  std::deque<std::pair<ScanOptions, Scan>> scans_;
};

}  // namespace

std::optional<FetchedPackage> PackageFetcher::fetch(const Source& requirement, const std::string& import) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = fetched_.try_emplace({requirement.label, import});
  if (!is_new) return entry->second;
  try {
    const fs::path root = fetcher_.fetch(requirement).root;
    const fs::path module = find_module(root, import);
    check_size(module);
    entry->second = FetchedPackage{{release_name(root, requirement.location), module}, root};
    status_->note(fmt::format("fetched {} for `import {}`", entry->second->code.name, import));
  } catch (const UserError& error) {
    fetcher_.require_room();
    status_->note(fmt::format("cannot use the package {}: {}", one_line(requirement.label), one_line(error.what())));
  }
  return entry->second;
}

void offer_packages(std::vector<FoundClass>& classes, const Fetched& source, PackageFetcher& fetcher, Parser& parser) {
  const auto rescanner = std::make_shared<Rescanner>(source, fetcher, parser);
  for (FoundClass& found : classes) {
    if (std::holds_alternative<Slice>(found.input)) rescanner->offer(found, found.record, {});
  }
}

}  // namespace kettlecorn
