#include "util/records.hpp"

#include <fmt/core.h>

#include <fstream>
#include <sstream>

#include "util/encoding.hpp"
#include "util/error.hpp"
#include "util/file_format.hpp"
#include "util/files.hpp"
#include "util/json.hpp"
#include "util/loose_json.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

using Visit = std::function<void(const Json&, size_t)>;

Json parse(std::string_view text) {
  std::string why;
  auto value = parse_json(to_standard_json(text), &why);
  if (!value)
    throw UserError("not valid JSON: " + shorten(one_line(replace_all(why, "at line 1, column", "at column")), 200));
  return std::move(*value);
}

void visit_object(const Json& record, size_t number, const Visit& visit) {
  if (!record.is_object()) throw UserError(fmt::format("expected a JSON object, not a {}", record.type_name()));
  try {
    visit(record, number);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw UserError(std::string(what.substr(what.find("] ") + 2)));
  }
}

// `place` follows the reading, for the message of an error.
void read_records(std::istream& in, const Visit& visit, std::string& place) {
  size_t number = 0;
  bool first = true;
  for (std::string chunk; std::getline(in, chunk);) {
    // With CR for line ends, one chunk holds many lines.
    place.clear();
    const size_t first_line = number + 1;
    const std::string text = decode_text(chunk + '\n', first_line);
    for (const std::string_view raw : split_lines(text)) {
      place = fmt::format(", line {}", ++number);
      const std::string_view line = trim(raw);
      if (line.empty() || line.starts_with('#') || line.starts_with("//") || line == "\x1a") continue;
      if (std::exchange(first, false) && line.starts_with('[')) {
        place.clear();
        std::ostringstream rest;
        rest << in.rdbuf();
        size_t entry = 0;
        const std::string later = decode_text(rest.str(), first_line + split_lines(text).size());
        for (const Json& record : parse(text.substr(line.data() - text.data()) + later)) {
          place = fmt::format(", entry {}", ++entry);
          visit_object(record, entry, visit);
        }
        return;
      }
      if (line == "{") throw UserError("an object goes over several lines: put each on one line, or all in an array");
      visit_object(parse(line), number, visit);
    }
  }
}

}  // namespace

void for_each_record(const fs::path& file, const Visit& visit_record) {
  bool is_json = false;
  const Visit visit = [&](const Json& record, size_t number) {
    is_json = true;
    visit_record(record, number);
  };
  std::ifstream in(file, std::ios::binary);
  if (!in || fs::is_directory(file)) read_file(file);  // throws, with the cause
  std::string place;
  try {
    if (in.peek() != 0xff && in.peek() != 0xfe) return read_records(in, visit, place);
    std::ostringstream wide;
    wide << in.rdbuf();
    std::istringstream narrow(decode_text(wide.str()));
    read_records(narrow, visit, place);
  } catch (const UserError& error) {
    const std::string format = is_json ? "" : name_format(file);
    if (!format.empty() && !format.starts_with("JSON")) {
      throw UserError(fmt::format("{} is {}, not JSON Lines or a JSON array", file.string(), format));
    }
    throw UserError(fmt::format("{}{}: {}", file.string(), place, error.what()));
  }
}

}  // namespace kettlecorn
