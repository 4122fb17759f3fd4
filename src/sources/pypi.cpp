#include "sources/pypi.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <tuple>

#include "sources/limits.hpp"
#include "sources/version.hpp"
#include "util/digest.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

namespace fs = std::filesystem;

struct Link {
  std::string page;
  std::string target;  // a URL relative to the page, or a file's path if there is no page
  std::string filename;
  std::string sha256;
  bool yanked = false;
};

struct Release {
  Link link;
  std::string version_text;
  PackageVersion version;
  int preference = 0;  // a source archive also holds tests and examples, which show how the modules are called
};

std::string attribute(std::string_view tag, std::string_view name) {
  size_t at = to_lower(tag).find(std::string(name) + "=");
  if (at == std::string::npos) return {};
  tag.remove_prefix(at + name.size() + 1);
  const bool quoted = tag.starts_with('"') || tag.starts_with('\'');
  std::string value(quoted ? tag.substr(1, tag.find(tag[0], 1) - 1) : tag.substr(0, tag.find_first_of(" \t\n")));
  for (at = value.find("&amp;"); at != std::string::npos; at = value.find("&amp;", at + 1)) value.replace(at, 5, "&");
  return value;
}

std::vector<Link> links_in_html(const std::string& page, std::string_view html) {
  std::vector<Link> links;
  for (const std::string_view piece : split(html, '<')) {
    if (piece.size() < 2 || std::tolower(piece[0]) != 'a' || std::isspace(static_cast<unsigned char>(piece[1])) == 0) {
      continue;
    }
    const std::string href = attribute(piece, "href");
    const std::string path = href.substr(0, href.find_first_of("?#"));
    const size_t digest = href.find("#sha256=");
    links.push_back({page, href.substr(0, href.find('#')), percent_decode(path.substr(path.rfind('/') + 1)),
                     digest == std::string::npos ? "" : href.substr(digest + 8, 64),
                     piece.find("data-yanked") != std::string::npos});
  }
  return links;
}

std::vector<Link> links_in_json(const std::string& page, const std::string& text) {
  std::vector<Link> links;
  try {
    const Json listing = Json::parse(text);
    for (const Json& file : listing.at("files")) {
      const Json yanked = file.value("yanked", Json(false));
      links.push_back({page, file.at("url"), file.at("filename"),
                       file.value("hashes", Json::object()).value("sha256", ""), yanked.is_string() || yanked == true});
    }
  } catch (const Json::exception&) {
    throw UserError(fmt::format("{} is not a package index's page", without_credentials(page)));
  }
  return links;
}

std::vector<Link> links_in_folder(const fs::path& folder) {
  std::vector<Link> links;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    links.push_back({"", entry.path().string(), entry.path().filename().string(), "", false});
  }
  return links;
}

std::vector<Link> links_at(const std::string& location, HttpOptions options) {
  if (location.starts_with("file://")) return links_in_folder(percent_decode(location.substr(7)));
  if (location.find("://") == std::string::npos) return links_in_folder(location);
  options.headers = {"Accept: application/vnd.pypi.simple.v1+json, text/html;q=0.1"};
  options.max_bytes = 64 << 20;
  std::string body;
  const HttpResponse response = http_get(
      location, options, [&] { body.clear(); }, [&](std::string_view chunk) { body += chunk; });
  if (response.status == 404) return {};
  if (response.status != 200) {
    throw UserError(fmt::format("{} answered HTTP {}", without_credentials(location), response.status));
  }
  return response.content_type.find("json") != std::string::npos ? links_in_json(response.url, body)
                                                                 : links_in_html(response.url, body);
}

// File names are NAME-VERSION.tar.gz or NAME-VERSION-TAGS.whl, where NAME may have hyphens of its own.
std::optional<Release> as_release(const Link& link, const std::string& package) {
  for (const std::string_view suffix : {".tar.gz", ".tgz", ".zip", ".tar", ".whl"}) {
    if (!link.filename.ends_with(suffix)) continue;
    const std::string stem = link.filename.substr(0, link.filename.size() - suffix.size());
    for (size_t dash = stem.find('-'); dash != std::string::npos; dash = stem.find('-', dash + 1)) {
      if (normalise_package_name(stem.substr(0, dash)) != package) continue;
      const bool wheel = suffix == ".whl";
      const std::string text = stem.substr(dash + 1, wheel ? stem.find('-', dash + 1) - dash - 1 : std::string::npos);
      if (const auto version = parse_package_version(text)) {
        return Release{link, text, *version, !wheel ? 2 : stem.ends_with("-any") ? 1 : 0};
      }
    }
  }
  return std::nullopt;
}

std::vector<Release> find_releases(const std::string& package, const PipSettings& settings) {
  std::vector<std::string> locations;
  locations.reserve(settings.indexes.size() + settings.find_links.size());
  for (const std::string& index : settings.indexes) {
    locations.push_back(index + (index.ends_with('/') ? "" : "/") + package + "/");
  }
  locations.insert(locations.end(), settings.find_links.begin(), settings.find_links.end());
  std::vector<Release> releases;
  std::string failure;
  for (const std::string& location : locations) {
    try {
      for (const Link& link : links_at(location, settings.http)) {
        if (auto release = as_release(link, package)) releases.push_back(std::move(*release));
      }
    } catch (const UserError& error) {
      if (failure.empty()) failure = error.what();
    }
  }
  if (!releases.empty()) return releases;
  if (!failure.empty()) throw UserError(failure);
  throw UserError(settings.indexes.empty() ? "no such package among pip's find-links, and its index is turned off"
                                           : "no such package at " + without_credentials(settings.indexes.front()));
}

Release choose_release(std::vector<Release> releases, const std::string& version) {
  const auto rank = [](const Release& r) {
    return std::make_tuple(!r.link.yanked, !r.version.is_prerelease(), std::cref(r.version), r.preference,
                           std::cref(r.link.filename));
  };
  Release newest = *std::ranges::max_element(releases, {}, rank);
  const auto wanted = parse_package_version(version);
  if (!wanted && newest.link.yanked) throw UserError("every release has been yanked: name one with ==VERSION");
  if (!wanted) return newest;
  std::erase_if(releases, [&](Release r) {
    if (wanted->local.empty()) r.version.local.clear();
    return r.version != *wanted;
  });
  if (releases.empty()) throw UserError(fmt::format("no version {} (the newest is {})", version, newest.version_text));
  return *std::ranges::max_element(releases, {}, rank);
}

}  // namespace

std::string download_file(const std::string& url, HttpOptions options, const fs::path& file) {
  options.max_bytes = SourceLimits{}.archive_bytes;
  options.max_seconds = kMaxFetchSeconds;
  std::ofstream out;
  const auto write = [&](std::string_view chunk) {
    if (!out.write(chunk.data(), static_cast<std::streamsize>(chunk.size())).flush()) {
      throw InternalError(fmt::format("cannot write {}: {}", file.string(), std::strerror(errno)));
    }
  };
  const long status = http_get(
                          url, options, [&] { out = std::ofstream(file, std::ios::binary); }, write)
                          .status;
  if (status != 200) throw UserError(fmt::format("{} answered HTTP {}", without_credentials(url), status));
  return sha256_of_file(file);
}

Provenance download_package(const Source& source, const PipSettings& settings, const fs::path& file) {
  const Release release = choose_release(find_releases(source.location, settings), source.version);
  const Link& link = release.link;
  Provenance provenance;
  provenance.repo_name = source.location;
  if (link.page.empty()) {
    fs::create_symlink(fs::absolute(link.target), file);
    provenance.sha = sha256_of_file(file);
    return provenance;
  }
  const std::string url = resolve_url(link.page, link.target);
  provenance.sha = download_file(url, settings.http, file);
  if (!link.sha256.empty() && to_lower(link.sha256) != provenance.sha) {
    throw UserError(fmt::format("{} does not have the SHA-256 that the index states", link.filename));
  }
  provenance.repo_link = link.page.starts_with("https://pypi.org/")
                             ? fmt::format("https://pypi.org/project/{}/{}/", source.location, release.version_text)
                             : without_credentials(url.substr(0, url.find('?')));
  return provenance;
}

}  // namespace kettlecorn
