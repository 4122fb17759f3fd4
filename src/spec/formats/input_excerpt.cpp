#include "spec/formats/input_excerpt.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <span>

#include "spec/code_names.hpp"
#include "util/text.hpp"

namespace kettlecorn {
namespace {

using Lines = std::vector<std::string_view>;

size_t indent_of(std::string_view line) { return line.find_first_not_of(" \t"); }

// The statements at the first line's depth, each with what is indented under it. Blank and comment lines are left out.
std::vector<Lines> split_statements(std::span<const std::string_view> lines) {
  std::vector<Lines> statements;
  StringTracker strings;
  size_t depth = 0;
  for (const std::string_view line : lines) {
    const bool in_string = strings.inside();
    strings.feed(line);
    if (!in_string && (trim(line).empty() || trim(line).starts_with('#'))) continue;
    const bool continues = in_string || trim(line).find_first_of(")]}") == 0;
    if (statements.empty()) depth = indent_of(line);
    if (statements.empty() || (!continues && indent_of(line) <= depth)) statements.emplace_back();
    statements.back().push_back(line);
  }
  return statements;
}

// Nothing unless the line is `if problem_id == 1:` or `if problem_id in [1, 2]:`, or such an `elif`.
std::optional<bool> is_branch_for(std::string_view line, int64_t problem) {
  std::string test = replace_all(StringTracker().feed(line), " ", "");
  if (test.starts_with("elif")) test.erase(0, 2);
  for (const std::string_view start : {"ifproblem_id==", "ifproblem_idin"}) {
    if (!test.starts_with(start)) continue;
    std::string numbers = test.substr(start.size());
    std::erase_if(numbers, [](char c) { return contains("()[]{}:", {&c, 1}); });
    if (numbers.find_first_not_of("0123456789,") != std::string::npos) break;
    return std::ranges::count(split(numbers, ','), std::to_string(problem)) > 0;
  }
  return std::nullopt;
}

Lines cut_down(const Lines& function, int64_t problem) {
  auto body = std::ranges::find_if(function, [](auto line) { return trim(StringTracker().feed(line)).ends_with(':'); });
  if (body != function.end()) ++body;
  Lines kept(function.begin(), body);
  for (const Lines& statement : split_statements({body, function.end()})) {
    const std::optional<bool> is_ours = is_branch_for(statement[0], problem);
    if (is_ours == false || trim(statement[0]).starts_with('"')) continue;
    kept.insert(kept.end(), statement.begin(), statement.end());
    if (is_ours) break;
  }
  return kept;
}

}  // namespace

std::string excerpt_for_problem(std::string_view module, std::string_view function, int64_t problem) {
  std::map<std::string_view, Lines> unused;
  for (const Lines& statement : split_statements(split_lines(module))) {
    const std::string_view name = leading_name(statement[0]);
    const std::string_view rest = trim(statement[0].substr(name.size()));
    if (name == "def" || name == "class") unused[leading_name(rest)] = statement;
    if (rest.starts_with('=')) unused[name] = statement;
  }
  const auto first = unused.extract(function);
  if (!first) return "";
  std::vector<Lines> parts = {cut_down(first.mapped(), problem)};
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) text += '\n';
    for (const std::string_view line : parts[i]) text.append(line).push_back('\n');
    for (const CodeNames names = read_names(parts[i]); const std::string& name : names.read) {
      if (const auto part = unused.extract(name)) parts.push_back(part.mapped());
    }
  }
  return replace_all(text, "elif problem_id", "if problem_id");
}

}  // namespace kettlecorn
