#include "sources/pip_settings.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>

#include "util/encoding.hpp"
#include "util/files.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

namespace fs = std::filesystem;
using Values = std::map<std::string, std::string>;  // by "section.key"

std::string variable(const std::string& name, const std::string& fallback = {}) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr && *value != '\0' ? value : fallback;
}

// From the least to the most binding.
std::vector<fs::path> configuration_files(const fs::path& prefix) {
  const std::string named = variable("PIP_CONFIG_FILE");
  if (named == "/dev/null") return {};
  std::vector<fs::path> files;
  const std::string shared = variable("XDG_CONFIG_DIRS", "/etc/xdg");
  for (const std::string_view folder : split(shared, ':')) files.push_back(fs::path(folder) / "pip/pip.conf");
  files.emplace_back("/etc/pip.conf");
  if (std::error_code ignored; named.empty() || !fs::exists(named, ignored)) {
    const fs::path home = variable("HOME", "/");
    files.push_back(home / ".pip/pip.conf");
    files.push_back(fs::path(variable("XDG_CONFIG_HOME", home / ".config")) / "pip/pip.conf");
  }
  files.push_back(prefix / "pip.conf");
  files.emplace_back(named);
  return files;
}

void read_ini(const std::string& text, Values& values) {
  std::string section;
  std::string* last = nullptr;
  size_t last_indent = 0;
  for (const std::string_view raw : split_lines(text)) {
    const std::string_view line = trim(raw);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    const size_t indent = raw.find_first_not_of(" \t");
    if (last != nullptr && indent > last_indent) {
      last->append(" ").append(line);
    } else if (line.starts_with('[')) {
      section = line.substr(1, line.find(']') - 1);
      last = nullptr;
    } else if (const size_t mark = line.find_first_of("=:"); mark != std::string_view::npos) {
      std::string key = to_lower(trim(line.substr(0, mark)));
      std::ranges::replace(key, '_', '-');
      last = &(values[section + "." + key] = trim(line.substr(mark + 1)));
      last_indent = indent;
    }
  }
}

std::string setting(const Values& values, const std::string& key) {
  std::string name = "PIP_";
  for (const char c : key) name += c == '-' ? '_' : static_cast<char>(std::toupper(c));
  std::string value = variable(name);
  for (const char* section : {"download.", "install.", "global."}) {
    if (const auto found = values.find(section + key); value.empty() && found != values.end()) value = found->second;
  }
  value = std::string(trim(value));
  return value.starts_with("~/") ? variable("HOME") + value.substr(1) : value;
}

std::vector<std::string> words(const std::string& text) {
  std::vector<std::string> result;
  std::istringstream stream(text);
  for (std::string word; stream >> word;) result.push_back(word);
  return result;
}

}  // namespace

PipSettings read_pip_settings(const fs::path& prefix) {
  Values values;
  for (const fs::path& file : configuration_files(prefix)) {
    if (std::error_code ignored; fs::is_regular_file(file, ignored))
      read_ini(decode_text_loosely(read_file(file)), values);
  }
  const auto get = [&](const std::string& key) { return setting(values, key); };

  PipSettings settings;
  const std::string no_index = to_lower(get("no-index"));
  if (no_index != "1" && no_index != "true" && no_index != "yes" && no_index != "on") {
    settings.indexes = words(get("index-url"));
    if (settings.indexes.empty()) settings.indexes.emplace_back("https://pypi.org/simple");
    for (std::string& extra : words(get("extra-index-url"))) settings.indexes.push_back(std::move(extra));
  }
  settings.find_links = words(get("find-links"));
  settings.http.ca_bundle = get("cert");
  if (settings.http.ca_bundle.empty())
    settings.http.ca_bundle = variable("REQUESTS_CA_BUNDLE", variable("CURL_CA_BUNDLE"));
  settings.http.client_cert = get("client-cert");
  settings.http.proxy = get("proxy");
  settings.http.trusted_hosts = words(get("trusted-host"));
  for (const char* key : {"default-timeout", "timeout"}) {
    if (const auto seconds = parse_integer(get(key)); seconds > 0)
      settings.http.stall_seconds = static_cast<int>(*seconds);
  }
  if (const auto retries = parse_integer(get("retries"))) settings.http.retries = static_cast<int>(*retries);
  return settings;
}

}  // namespace kettlecorn
