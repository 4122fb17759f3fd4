#include "sources/fetch.hpp"

#include <unistd.h>

#include "sources/archive.hpp"
#include "sources/download.hpp"
#include "sources/git.hpp"
#include "util/accident.hpp"
#include "util/digest.hpp"
#include "util/encoding.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/hash.hpp"
#include "util/http.hpp"
#include "util/json.hpp"

namespace kettlecorn {
namespace {

using Kind = Source::Kind;

std::string archive_name(const std::string& location) {
  const fs::path file = fs::path(location).filename();
  const std::string stem = file.stem();
  if (file.extension() == ".whl") return stem.substr(0, stem.find('-'));  // NAME-VERSION-TAGS
  return (file.stem().extension() == ".tar" ? file.stem().stem() : file.stem()).string();
}

Fetched use_in_place(const fs::path& path) {
  const bool is_folder = fs::is_directory(path);
  if (::access(path.c_str(), is_folder ? R_OK | X_OK : R_OK) != 0) throw UserError("no permission to read it");
  if (const auto checkout = find_checkout(path)) return {path, checkout->root, checkout->provenance};
  const std::string name = (is_folder ? path.filename() : path.stem()).string();
  return {path, is_folder ? path : path.parent_path(), {.repo_name = name}};
}

// Most archives wrap everything in one folder, which is no part of a file's path in the project.
fs::path inside_wrapper(const fs::path& folder) {
  const std::vector<fs::path> entries(fs::directory_iterator(folder), {});
  const bool wrapped = entries.size() == 1 && fs::is_directory(entries[0]) && !fs::exists(entries[0] / "__init__.py");
  return wrapped ? entries[0] : folder;
}

// A wheel holds its README, and so its examples of use, only as the body of its metadata.
void restore_readme(const fs::path& folder) {
  for (const fs::path& entry : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
    if (entry.extension() != ".dist-info" || !fs::is_regular_file(entry / "METADATA")) continue;
    const std::string metadata = decode_text_loosely(read_file(entry / "METADATA"));
    const size_t body = metadata.find("\n\n");
    if (body != std::string::npos && !fs::exists(folder / "README.md")) {
      write_file(folder / "README.md", metadata.substr(body + 2));
    }
  }
}

std::string cache_key(const Source& source) {
  std::string state = source.version;
  if (source.kind == Kind::Requirement) state.insert(0, "required ");
  if (source.kind == Kind::Path) {
    state = std::to_string(fs::file_size(source.location)) + " " +
            std::to_string(fs::last_write_time(source.location).time_since_epoch().count());
  }
  return hash_hex({without_credentials(source.location), state});
}

}  // namespace

Provenance Fetcher::download(const Source& source, const fs::path& file) const {
  if (source.kind == Kind::Git) return download_commit(source, file);
  if (source.kind == Kind::Pypi || source.kind == Kind::Requirement)
    return {source.location, "", download_file(source, settings_, file)};
  if (source.kind == Kind::Archive) {
    const std::string link = without_credentials(source.location.substr(0, source.location.find_first_of("?#")));
    download_file(source, settings_, file);
    return {archive_name(link), "", link};
  }
  fs::create_symlink(source.location, file);
  return {archive_name(source.location)};
}

// The entry appears whole or not at all.
void Fetcher::fill(const Source& source, const fs::path& entry) const {
  const TempDir work(scratch_);
  const fs::path archive = work.path() / "archive";
  const fs::path draft = work.path() / "entry";
  Provenance provenance = download(source, archive);
  const std::vector<std::string> left_out = unpack_archive(archive, draft / "files");
  if (provenance.sha.empty()) provenance.sha = sha256_of_file(archive);
  restore_readme(draft / "files");
  write_file(draft / "source.json", dump_json({{"repo_name", provenance.repo_name},
                                               {"sha", provenance.sha},
                                               {"repo_link", provenance.repo_link},
                                               {"left_out", left_out}}));
  std::error_code error;
  fs::create_directories(cache_, error);
  fs::rename(draft, entry, error);
  if (error && !fs::exists(entry)) throw InternalError("cannot write " + entry.string() + ": " + error.message());
}

void Fetcher::require_room() const { kettlecorn::require_room(scratch_); }

Fetched Fetcher::fetch(const Source& source) const {
  if (source.kind == Kind::Invalid) throw UserError(source.location);
  if (source.kind == Kind::Rows) return {};
  if (source.kind == Kind::Tasks || source.kind == Kind::Path) {
    const fs::path path = source.location;
    if (!fs::is_directory(path) && !fs::is_regular_file(path)) throw UserError("not a file or folder");
    if (fs::is_directory(path) || path.extension() == ".py") return use_in_place(path);
  }
  const fs::path entry = cache_ / cache_key(source);
  if (!fs::exists(entry / "source.json")) {
    remove_tree(entry);
    fill(source, entry);
  }
  const Json kept = Json::parse(read_file(entry / "source.json"));
  const fs::path root = source.kind == Kind::Git ? entry / "files" : inside_wrapper(entry / "files");
  return {root, root, {kept.at("repo_name"), kept.at("sha"), kept.at("repo_link")}, kept.at("left_out")};
}

}  // namespace kettlecorn
