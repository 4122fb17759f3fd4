#include "synth/catalogue.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "synth/row_reader.hpp"
#include "util/embedded.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace kettlecorn::synth {
namespace {

// The files of operators/.
constexpr EmbeddedFile kFiles[] = {
#include "embedded_files.inc"
};

std::string_view without_comment(std::string_view line) {
  return line.starts_with(';') ? "" : trim(line.substr(0, find_separator(line, '#')));
}

std::vector<Section> read_sections(std::string_view text, const std::string& file) {
  if (text.find('\0') != std::string::npos) throw UserError(file + " is not UTF-8 text: save it as that");
  std::vector<Section> sections;
  std::map<std::string, std::string> origins;
  int number = 0;
  // Rows get copied from web pages, with their no-break spaces.
  const std::string plain = replace_all(replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n"), "\xC2\xA0", " ");
  for (const std::string_view whole : split_lines(plain)) {
    const std::string origin = fmt::format("{}:{}", file, ++number);
    const std::string_view line = without_comment(trim(whole));
    const size_t equals = line.find('=');
    if (line.empty()) continue;
    if (line.starts_with('[') && line.ends_with(']')) {
      const std::string name(trim(line.substr(1, line.size() - 2)));
      if (!is_identifier(name)) fail_at(origin, "an operator's name is letters, digits and _, such as [my_gelu]");
      if (const auto [earlier, is_new] = origins.emplace(name, origin); !is_new) {
        fail_at(origin, fmt::format("[{}] is already at {}", name, earlier->second));
      }
      sections.push_back({name, origin});
    } else if (equals == std::string::npos || !is_identifier(trim(line.substr(0, equals)))) {
      fail_at(origin, fmt::format("expected `[name]` or `key = value`, not `{}`", shorten(one_line(line), 60)));
    } else if (sections.empty()) {
      fail_at(origin, "a row starts with its name in brackets, such as [my_gelu]");
    } else {
      sections.back().entries.push_back(
          {std::string(trim(line.substr(0, equals))), std::string(trim(line.substr(equals + 1))), origin});
    }
  }
  if (sections.empty()) throw UserError(file + " holds no operator");
  return sections;
}

}  // namespace

const Catalogue& Catalogue::built_in() {
  static const Catalogue catalogue = [] {
    Catalogue read;
    for (const auto& [name, text] : kFiles) read.extend(text, std::string(name));
    for (Row& row : read.rows_) row.built_in = true;
    return read;
  }();
  return catalogue;
}

void Catalogue::extend(std::string_view text, const std::string& file) {
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < rows_.size(); ++i) places[rows_[i].name] = i;
  for (const Section& section : read_sections(text, file)) {
    const auto known = places.find(section.name);
    const bool only_weight = section.entries.size() == 1 && section.entries[0].key == "weight";
    if (known == places.end()) {
      if (only_weight) fail_at(section.origin, fmt::format("there is no [{}] to give a weight to", section.name));
      rows_.push_back(read_row(section));
    } else if (only_weight) {
      rows_[known->second].weight = read_weight(section.entries[0]);
    } else {
      rows_[known->second] = read_row(section);
    }
  }
}

void Catalogue::keep_only(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (find(name) == nullptr) throw UserError(fmt::format("no operator is named `{}` (see --list-operators)", name));
  }
  for (Row& row : rows_) {
    if (std::ranges::find(names, row.name) == names.end()) row.weight = 0;
  }
}

const Row* Catalogue::find(std::string_view name) const {
  const auto found = std::ranges::find(rows_, name, &Row::name);
  return found == rows_.end() ? nullptr : &*found;
}

}  // namespace kettlecorn::synth
