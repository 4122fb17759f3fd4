#include "sources/licence.hpp"

#include <algorithm>
#include <array>
#include <fstream>

#include "sources/spdx.hpp"
#include "util/encoding.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

namespace fs = std::filesystem;
using Ids = std::vector<std::string>;

void append(Ids& ids, const Ids& more) { ids.insert(ids.end(), more.begin(), more.end()); }

// Links are not followed, since they could lead out of the source.
std::string read_start(const fs::path& file, size_t bytes) {
  std::error_code ignored;
  if (!fs::is_regular_file(fs::symlink_status(file, ignored))) return {};
  std::string text(std::min<uintmax_t>(bytes, fs::file_size(file, ignored)), '\0');
  std::ifstream(file, std::ios::binary).read(text.data(), static_cast<std::streamsize>(text.size()));
  return decode_text_loosely(text);
}

bool is_licence_file(const fs::path& file) {
  static const std::set<std::string> code = {".py", ".pyc", ".pyi", ".sh", ".js", ".json", ".yml", ".yaml", ".svg"};
  const std::string name = to_lower(file.filename().string());
  const std::string stem = to_lower(file.stem().string());
  if (code.contains(fs::path(name).extension().string())) return false;
  return name.starts_with("copying") || std::ranges::any_of(std::array{"license", "licence"}, [&](const char* word) {
           return name.starts_with(word) || stem.ends_with(word);
         });
}

bool is_core_metadata(const fs::path& file) { return file.filename() == "PKG-INFO" || file.filename() == "METADATA"; }

bool is_build_file(const fs::path& file) {
  return file.filename() == "pyproject.toml" || file.filename() == "setup.cfg" || file.filename() == "setup.py";
}

// The value of `license = "MIT"` or `license = {text = "MIT"}`; of `license = MIT` too where values need no quotes.
std::string_view licence_setting(std::string_view line, bool unquoted) {
  const size_t at = line.find("license");
  if (at == std::string::npos || (at > 0 && std::string_view(" (,").find(line[at - 1]) == std::string::npos)) return {};
  std::string_view value = trim(line.substr(at + std::string_view("license").size()));
  if (!value.starts_with('=')) return {};
  value = trim(value.substr(1));
  if (unquoted) return value;
  if (value.starts_with('{') && trim(value.substr(1)).starts_with("text")) {
    value = trim(value.substr(value.find('=') + 1));
  }
  if (!value.starts_with('"') && !value.starts_with('\'')) return {};
  return value.substr(1, value.find(value[0], 1) - 1);
}

Ids declared_in(const fs::path& file, std::string_view text) {
  Ids ids;
  for (const std::string_view raw : split_lines(text)) {
    if (raw.empty() && is_core_metadata(file)) break;  // the description follows the headers
    const std::string_view line = trim(raw);
    if (line.starts_with('#')) continue;
    if (const size_t at = line.find("License :: "); at != std::string::npos) {
      append(ids, identify_licence_name(line.substr(at, line.find_first_of("\"'", at) - at)));
    } else if (!is_core_metadata(file)) {
      append(ids, identify_licence_name(licence_setting(line, file.extension() == ".cfg")));
    } else if (raw.starts_with("License:") || raw.starts_with("License-Expression:")) {
      // The field may hold a licence's whole text, whose first line names nothing.
      const size_t end = static_cast<size_t>(raw.data() - text.data()) + raw.size();
      const size_t next = text.find_first_not_of("\r\n", end);
      const bool continues = next != std::string::npos && text[next] == ' ';
      if (!continues) append(ids, identify_licence_name(line.substr(line.find(':') + 1)));
    }
  }
  return ids;
}

void collect(const fs::path& folder, int depth, Ids& ids) {
  constexpr size_t max_bytes = 1 << 20;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const fs::path& path = entry.path();
    const std::string name = to_lower(path.filename().string());
    const bool holds_licences = name == "licenses" || name == "licences";
    if (entry.is_symlink(ignored)) continue;
    if (entry.is_directory(ignored)) {
      if (depth < 2 && (holds_licences || name.ends_with(".dist-info"))) collect(path, depth + 1, ids);
    } else if (is_core_metadata(path) || is_build_file(path)) {
      append(ids, declared_in(path, read_start(path, max_bytes)));
    } else if (is_licence_file(path)) {
      append(ids, identify_licence_text(read_start(path, max_bytes)));
    } else if (depth > 0 && states_licence(path)) {
      // AUTHORS and NOTICE files are kept among the licences, so here unknown text is not taken for one.
      Ids found = identify_licence_text(read_start(path, max_bytes));
      if (found.front() != kUnknownLicence) append(ids, found);
    }
  }
}

// What the comments at the top of a source file say, and its `__license__`.
Ids stated_in_header(const fs::path& file) {
  constexpr std::string_view tag = "SPDX-License-Identifier:";
  const std::string text = read_start(file, 8192);
  Ids ids;
  std::string header;
  std::string later_comments;
  bool in_header = true;
  bool is_tagged = false;
  for (const std::string_view line : split_lines(text)) {
    if (line.starts_with("import ") || line.starts_with("from ") || line.starts_with("class ")) in_header = false;
    if (const size_t at = line.find(tag); at != std::string::npos && (in_header || line.starts_with('#'))) {
      const Ids tagged = identify_licence_name(line.substr(at + tag.size()));
      if (in_header || !is_permissive(tagged)) append(ids, tagged);
      is_tagged = is_tagged || in_header;
    } else if (line.starts_with("__license__") || line.starts_with("__licence__")) {
      const std::string setting = "license" + std::string(line.substr(std::string_view("__license__").size()));
      append(ids, identify_licence_name(licence_setting(setting, false)));
    } else if (in_header || line.starts_with('#')) {
      (in_header ? header : later_comments).append(line).push_back('\n');
    }
  }
  if (!is_tagged) append(ids, identify_licence_header(header));
  // A later comment may speak of one borrowed function, so it can restrict the file and cannot free it.
  if (const Ids later = identify_licence_header(later_comments); !is_permissive(later)) append(ids, later);
  return ids;
}

}  // namespace

bool states_licence(const fs::path& file) {
  const std::string folder = to_lower(file.parent_path().filename().string());
  return is_licence_file(file) || is_core_metadata(file) || is_build_file(file) || folder == "licenses" ||
         folder == "licences";
}

std::set<std::string> LicenceFinder::of(const fs::path& file) {
  std::set<std::string> ids;
  std::error_code ignored;
  for (fs::path path = file;; path = path.parent_path()) {
    const auto [entry, is_new] = stated_.try_emplace(path);
    if (is_new && path == file && !fs::is_directory(fs::symlink_status(root_ / path, ignored))) {
      entry->second = stated_in_header(root_ / path);
    } else if (is_new) {
      collect(root_ / path, 0, entry->second);
    }
    ids.insert(entry->second.begin(), entry->second.end());
    if (!path.has_relative_path()) return ids;
  }
}

}  // namespace kettlecorn
