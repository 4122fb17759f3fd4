#include "sources/source.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "util/files.hpp"
#include "util/http.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

using Kind = Source::Kind;

Source make(Kind kind, std::string_view location, std::string_view version = {}) {
  return {.kind = kind, .location = std::string(location), .version = std::string(version)};
}

bool is_plain_name(std::string_view name) {
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  return name.find_first_not_of('.') != std::string::npos && std::ranges::all_of(name, plain);
}

Source git_source(std::string_view url, std::string_view ref) {
  // git would read these as an option or a refspec.
  if (ref.starts_with('-') || ref.starts_with('+') || ref.find_first_of(" :^~?*[\\") != std::string::npos) {
    return make(Kind::Invalid, "'" + std::string(ref) + "' is not a branch, tag or commit");
  }
  return make(Kind::Git, url, ref);
}

Source github_source(std::string_view text) {
  const size_t at = text.find('@');
  std::string_view name = trim(text.substr(0, at));
  if (name.ends_with('/')) name.remove_suffix(1);
  if (name.ends_with(".git")) name.remove_suffix(4);
  const std::vector<std::string_view> parts = split(name, '/');
  if (parts.size() != 2 || !std::ranges::all_of(parts, is_plain_name)) {
    return make(Kind::Invalid, "expected gh:owner/repo or gh:owner/repo@ref");
  }
  const char* server = std::getenv("GITHUB_SERVER_URL");
  std::string url = server != nullptr && *server != '\0' ? server : "https://github.com";
  if (!url.ends_with('/')) url += '/';
  Source source = git_source(url.append(name), at == std::string::npos ? "" : trim(text.substr(at + 1)));
  source.github_name = name;
  return source;
}

// The name under which an index lists a package: lower case, with one hyphen for each run of `-`, `_` and `.`.
std::string normalise_package_name(std::string_view name) {
  std::string result;
  for (const char c : to_lower(name)) {
    const bool separator = c == '-' || c == '_' || c == '.';
    if (!separator || !result.ends_with('-')) result += separator ? '-' : c;
  }
  return result;
}

Source pypi_source(std::string_view text) {
  const size_t mark = text.find("==");
  const std::string_view name = trim(text.substr(0, mark));
  const std::string_view version = mark == std::string::npos ? "" : trim(text.substr(mark + 2));
  const bool like_version = version.find_first_of("0123456789") <= 1;  // "1.0" or "v1.0"; the download parses it
  if (!is_plain_name(name) || (mark != std::string::npos && !like_version)) {
    return make(Kind::Invalid, "expected pypi:name or pypi:name==version");
  }
  return make(Kind::Pypi, normalise_package_name(name), version);
}

// `https://host/path`, or scp's `user@host:path`. Returns where the path starts.
size_t url_path_start(std::string_view text) {
  if (const size_t scheme = text.find("://"); scheme != std::string::npos)
    return std::min(text.find('/', scheme + 3), text.size());
  const size_t colon = text.find(':');
  return colon != std::string::npos && text.find('@') < colon && text.find('/') > colon ? colon : std::string::npos;
}

Source url_source(std::string_view text) {
  if (text.starts_with("git+")) text.remove_prefix(4);
  if (text.starts_with('-')) return make(Kind::Invalid, "not a URL");
  const std::string plain = to_lower(text.substr(0, text.find_first_of("?#")));
  for (const char* suffix : {".zip", ".whl", ".tar", ".tar.gz", ".tgz"}) {
    if (plain.ends_with(suffix) && plain.starts_with("http")) return make(Kind::Archive, text);
  }
  if (plain.ends_with(".parquet")) return make(Kind::Invalid, "download the Parquet file, and name it by its path");
  const size_t path = url_path_start(text);
  // `/tree/REF` is how a browser shows a branch.
  for (const std::string_view mark : {"@", "#", "/-/tree/", "/tree/"}) {
    const size_t at = text.find(mark, path);
    if (at == std::string::npos || (mark.size() > 1 && !plain.starts_with("http"))) continue;
    return git_source(text.substr(0, at), text.substr(at + mark.size()));
  }
  return git_source(text, "");
}

Source path_source(std::string text, const fs::path& folder) {
  if (const char* home = std::getenv("HOME"); home != nullptr && text.starts_with("~/")) text.replace(0, 1, home);
  std::string slashed = text;
  std::ranges::replace(slashed, '\\', '/');
  for (const fs::path& candidate : {folder / text, fs::path(text), folder / slashed}) {
    if (!is_present(candidate)) continue;
    const fs::path path = fs::weakly_canonical(fs::absolute(candidate));
    const bool is_bare_repository =
        is_present(path / "HEAD") && is_present(path / "objects") && is_present(path / "refs");
    return make(is_bare_repository ? Kind::Git : Kind::Path, path.string());
  }
  const bool like_github = github_source(text).kind == Kind::Git && !is_present(folder / fs::path(text).parent_path());
  return make(Kind::Invalid, "no such file or folder" + (like_github ? " (for GitHub, write gh:" + text + ")" : ""));
}

Source classify(std::string_view text, const fs::path& folder) {
  const std::string lower = to_lower(text);
  if (text.empty()) return make(Kind::Invalid, "the name is empty");
  if (lower.starts_with("gh:")) return github_source(text.substr(3));
  if (lower.starts_with("pypi:")) return pypi_source(text.substr(5));
  if (url_path_start(text) != std::string::npos && !is_present(folder / text)) return url_source(text);
  return path_source(std::string(text), folder);
}

}  // namespace

Source parse_source(std::string_view text, const fs::path& folder) {
  Source source = classify(text, folder);
  source.label = without_credentials(text);
  return source;
}

}  // namespace kettlecorn
