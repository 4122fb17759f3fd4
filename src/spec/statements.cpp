#include "spec/statements.hpp"

#include <algorithm>
#include <array>

#include "spec/code_names.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

constexpr std::array<std::string_view, 12> kCompound = {"if",    "elif", "else", "try", "except", "finally",
                                                        "while", "for",  "with", "def", "class",  "async"};

struct LogicalLine {
  size_t indent = 0;
  std::string code;
};

int depth_change(char c) {
  return static_cast<int>(contains("([{", {&c, 1})) - static_cast<int>(contains(")]}", {&c, 1}));
}

std::vector<LogicalLine> logical_lines(std::string_view source) {
  std::vector<LogicalLine> lines;
  StringTracker strings;
  int depth = 0;
  bool continues = false;
  for (const std::string_view line : split_lines(source)) {
    // A bracket that is never closed must not hide the rest.
    if (!strings.inside() && (line.starts_with("def ") || line.starts_with("class "))) depth = 0;
    if (depth == 0 && !strings.inside() && !continues) lines.push_back({line.find_first_not_of(" \t\f")});
    const std::string code = strings.feed(line);
    for (const char c : code) depth = std::max(depth + depth_change(c), 0);
    lines.back().code.append(code).push_back(' ');
    continues = line.ends_with('\\') && !contains(line, "#");
  }
  std::erase_if(lines, [](const LogicalLine& line) { return trim(line.code).empty(); });
  return lines;
}

// Takes the first statement off a logical line.
SourceStatement take_statement(std::string_view& line) {
  const bool is_compound = std::ranges::count(kCompound, leading_name(line)) > 0;
  SourceStatement statement;
  size_t at = 0;
  for (int depth = 0; at < line.size() && (depth > 0 || line[at] != (is_compound ? ':' : ';')); ++at) {
    depth = std::max(depth + depth_change(line[at]), 0);
    const bool assigns =
        at > 0 && line[at] == '=' && !contains("=!<>", line.substr(at - 1, 1)) && !line.substr(at + 1).starts_with('=');
    if (assigns && depth == 0) statement.equals = at;
  }
  statement.code = trim(line.substr(0, at));
  line = trim(line.substr(std::min(at + 1, line.size())));
  return statement;
}

bool hides_its_body(std::string_view header) {
  const std::string_view keyword = leading_name(header);
  return keyword == "def" || keyword == "class" || keyword == "async" || header.starts_with("if __name__ ==");
}

}  // namespace

std::vector<std::string> SourceStatement::bound_names() const {
  const std::string_view text = code;
  const std::string_view keyword = leading_name(text);
  if (keyword == "def" || keyword == "class") {
    const std::string_view rest = text.substr(keyword.size());
    return {std::string(trim(rest.substr(0, rest.find_first_of("(["))))};
  }
  if (keyword == "import" || keyword == "from") {
    const CodeNames::Set imported = read_names({text}).imported;
    return {imported.begin(), imported.end()};
  }
  std::vector<std::string> names;
  const std::string targets = replace_all(text.substr(0, std::min(equals, text.find(':'))), "=", ",");
  for (std::string_view target : split(targets, ',')) {
    target.remove_prefix(std::min(target.find_first_not_of(" \t([*"), target.size()));
    if (const size_t last = target.find_last_not_of(" \t)]"); last != std::string_view::npos) {
      names.emplace_back(target.substr(0, last + 1));
    }
  }
  return names;
}

std::vector<SourceStatement> split_statements(std::string_view source) {
  std::vector<SourceStatement> statements;
  constexpr size_t kNone = std::string_view::npos;
  size_t hidden_beyond = kNone;  // the indentation of the header whose body is not global
  for (const LogicalLine& line : logical_lines(source)) {
    if (line.indent <= hidden_beyond) hidden_beyond = kNone;
    for (std::string_view rest = trim(line.code); !rest.empty();) {
      SourceStatement& statement = statements.emplace_back(take_statement(rest));
      statement.is_global = hidden_beyond == kNone;
      if (statement.is_global && hides_its_body(statement.code)) hidden_beyond = line.indent;
    }
  }
  return statements;
}

}  // namespace kettlecorn
