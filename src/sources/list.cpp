// Lists of sources, as text or as JSON.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "sources/limits.hpp"
#include "sources/source.hpp"
#include "sources/spdx.hpp"
#include "util/encoding.hpp"
#include "util/error.hpp"
#include "util/files.hpp"
#include "util/hash.hpp"
#include "util/json.hpp"
#include "util/loose_json.hpp"
#include "util/text.hpp"
#include "util/units.hpp"

namespace kettlecorn {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 5> kEntryKeys = {"source", "repo_name", "sha", "stars", "licenses"};

// Also trims the no-break spaces, zero-width spaces and byte-order marks that pasting and joining files leave.
std::string_view trim_pasted(std::string_view text) {
  for (size_t before = std::string::npos; before != text.size();) {
    before = text.size();
    text = trim(text);
    for (const std::string_view blank : {"\xc2\xa0", "\xe2\x80\x8b", "\xef\xbb\xbf", "\x1a"}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

// A line without its comment, and without the quotes that "Copy as path" puts round it.
std::string_view entry_on_line(std::string_view line) {
  line = trim_pasted(line);
  if (line.starts_with('#')) return {};
  if (line.starts_with('"') || line.starts_with('\'')) {
    if (const size_t close = line.find(line[0], 1); close != std::string::npos) return line.substr(1, close - 1);
  }
  return trim_pasted(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
}

Source invalid(std::string label, std::string why) {
  return {.label = std::move(label), .location = std::move(why), .listed = true};
}

std::string text_field(const Json& object, const char* key) { return std::string(trim_pasted(text_at(object, key))); }

// An object has a `source`, or is one of Popcorn Kernels' records, which name a GitHub repository.
Source json_entry(const Json& entry, const fs::path& folder) {
  if (entry.is_string()) return parse_source(trim_pasted(entry.get_ref<const std::string&>()), folder);
  if (!entry.is_object()) throw UserError("expected a string or an object");
  std::string text = text_field(entry, "source");
  if (text.empty() && text_field(entry, "repo_name").empty()) throw UserError(R"(it has no "source" or "repo_name")");
  if (text.empty()) text = "gh:" + text_field(entry, "repo_name");
  Source source = parse_source(text, folder);
  if (const std::string sha = text_field(entry, "sha"); !sha.empty() && source.kind == Source::Kind::Git) {
    if (sha.find_first_not_of("0123456789abcdefABCDEF") != std::string::npos)
      throw UserError(R"("sha" is not a commit's hash)");
    source.version = sha;
  }
  if (const Json stars = entry.value("stars", Json()); !stars.is_null()) {
    const auto count = stars.is_number() ? stars.get<int64_t>() : parse_integer(text_field(entry, "stars"));
    if (!count) throw UserError(R"("stars" is not a number)");
    source.stars = *count;
  }
  for (const Json& name : entry.value("licenses", Json())) {
    if (!name.is_string()) throw UserError(R"("licenses" is not a list of names)");
    for (std::string& id : identify_licence_name(name.get<std::string>())) source.licenses.push_back(std::move(id));
  }
  return source;
}

class Expander {
 public:
  void add(Source source, int depth) {
    if (source.kind != Source::Kind::Invalid && !seen_.insert(hash64(source.location, hash64(source.version))).second)
      return;
    const std::string extension = to_lower(fs::path(source.location).extension().string());
    const bool is_list = source.kind == Source::Kind::Path && (extension == ".txt" || extension == ".json") &&
                         !fs::is_directory(source.location);
    source.listed = depth > 0;
    if (!is_list) return sources.push_back(std::move(source));
    try {
      if (depth >= kMaxListDepth) throw UserError(fmt::format("lists nest deeper than the limit of {}", kMaxListDepth));
      if (fs::file_size(source.location) > kMaxListBytes) {
        throw UserError(fmt::format("the list is larger than the limit of {}", format_bytes(kMaxListBytes)));
      }
      std::string text = decode_text(read_file(source.location));
      if (extension == ".json") text = to_standard_json(text);
      if (text.find('\0') != std::string::npos) throw UserError("not a text file: save it as UTF-8");
      const size_t entries =
          extension == ".txt" ? read_text(source, text, depth + 1) : read_json(source, text, depth + 1);
      if (entries == 0) throw UserError("the list is empty");
    } catch (const UserError& error) {
      sources.push_back(invalid(source.label, error.what()));
    }
  }

  std::deque<Source> sources;

 private:
  size_t read_text(const Source& list, const std::string& text, int depth) {
    size_t entries = 0;
    size_t number = 0;
    for (const std::string_view line : split_lines(text)) {
      ++number;
      if (entry_on_line(line).empty()) continue;
      Source source = parse_source(entry_on_line(line), fs::path(list.location).parent_path());
      if (source.kind == Source::Kind::Invalid) source.location += fmt::format(" ({}, line {})", list.label, number);
      add(std::move(source), depth);
      ++entries;
    }
    return entries;
  }

  // Each entry is dropped as soon as it is read: a list of all of GitHub would not fit as a JSON tree.
  size_t read_json(const Source& list, const std::string& text, int depth) {
    using Event = Json::parse_event_t;
    size_t entries = 0;
    const auto on_event = [&](int level, Event event, const Json& value) {
      if (level == 0 && (event == Event::object_start || event == Event::value)) {
        throw UserError("expected a JSON array of sources");
      }
      if (level > 8) throw UserError("an entry nests deeper than the limit of 8 levels");
      // The library searches an object for each key that it adds, so only those that we read are kept.
      if (event == Event::key) return std::ranges::count(kEntryKeys, value.get_ref<const std::string&>()) > 0;
      if (level != 1 || (event != Event::value && event != Event::object_end && event != Event::array_end)) return true;
      ++entries;
      try {
        add(json_entry(value, fs::path(list.location).parent_path()), depth);
      } catch (const UserError& error) {
        sources.push_back(invalid(list.label, fmt::format("entry {}: {}", entries, error.what())));
      }
      return false;
    };
    try {
      [[maybe_unused]] const Json emptied = Json::parse(text, on_event);
    } catch (const Json::exception& error) {
      const std::string_view what = error.what();
      throw UserError(fmt::format("not valid JSON: {}", what.substr(what.find("] ") + 2)));
    }
    return entries;
  }

  std::set<uint64_t> seen_;
};

}  // namespace

std::deque<Source> expand_sources(const std::vector<std::string>& arguments) {
  Expander expander;
  for (const std::string& argument : arguments) expander.add(parse_source(argument), 0);
  return std::move(expander.sources);
}

}  // namespace kettlecorn
