#include "mine/shape_comments.hpp"

#include <algorithm>
#include <cctype>

#include "util/text.hpp"

namespace kettlecorn::mine {
namespace {

using Axes = std::vector<std::string>;

constexpr std::size_t kMaxRank = 6;

bool is_word_letter(unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

bool is_axis(const std::string& axis) {
  const bool is_type = contains(axis, "tensor") || axis == "optional" || axis == "int" || axis == "float" ||
                       axis == "bool" || axis == "str" || axis == "list" || axis == "tuple" || axis == "variable";
  return !axis.empty() && !is_type && std::ranges::count(axis, ' ') < 3 &&
         axis.find_first_of(".:'\"[(") == std::string::npos && axis != "*";
}

Axes split_axes(std::string_view text, char separator) {
  Axes axes;
  for (const std::string_view part : split(text, separator)) {
    const std::string axis = replace_all(replace_all(trim(part), "self.", ""), " * ", "*");
    axes.emplace_back(trim(std::string_view(axis).substr(axis.find('=') + 1)));
  }
  if (axes.size() > 1 && axes.back().empty()) axes.pop_back();
  return axes.size() <= kMaxRank && std::ranges::all_of(axes, is_axis) ? axes : Axes();
}

// "batch x time x dim" and "batch * dim", among other words.
Axes crossed_axes(std::string_view text) {
  std::vector<std::string_view> words = split(text, ' ');
  std::erase(words, "");
  const auto is_cross = [](std::string_view word) { return word == "x" || word == "*"; };
  std::string axes;
  auto at = static_cast<std::size_t>(std::ranges::find_if(words, is_cross) - words.begin());
  if (at == 0 || at + 1 >= words.size()) return {};
  for (axes = words[at - 1]; at + 1 < words.size() && is_cross(words[at]); at += 2) (axes += '|') += words[at + 1];
  std::erase_if(axes, [](unsigned char letter) { return !is_word_letter(letter) && letter != '|' && letter != '*'; });
  return split_axes(axes, '|');
}

Axes axes_in(std::string_view text) {
  for (std::size_t close = 0; (close = text.find_first_of(")]", close)) != std::string_view::npos; ++close) {
    const std::size_t open = text.find_last_of("([", close);
    if (open == std::string_view::npos) continue;
    const std::string_view inside = text.substr(open + 1, close - open - 1);
    Axes axes = contains(inside, ",") ? split_axes(inside, ',') : crossed_axes(inside);
    if (axes.empty() && (inside.starts_with("batch") || inside == "b" || inside == "n")) axes = split_axes(inside, ',');
    if (!axes.empty()) return axes;
  }
  return crossed_axes(text);
}

// What follows the name, on a line that starts with it and is no code.
std::string_view said_of(std::string_view line, std::string_view name) {
  const std::size_t hash = line.find('#');
  for (const std::size_t start : {std::size_t{0}, hash}) {
    std::string_view rest = line.substr(std::min(start, line.size()));
    for (const std::string_view opening : {"", "param ", "input ", "args:", "input:", "inputs:", ""}) {
      if (rest.starts_with(opening) && !rest.starts_with(name)) rest.remove_prefix(opening.size());
      rest.remove_prefix(std::min(rest.find_first_not_of(" \t#:@-*`\"'"), rest.size()));
    }
    if (!rest.starts_with(name) || rest.size() == name.size() || is_word_letter(rest[name.size()])) continue;
    rest.remove_prefix(name.size());
    const std::string_view code = rest.substr(0, rest.find('#'));
    const bool is_assignment = contains(code, " = ") || contains(code, "= ") || trim(code).starts_with("=");
    if (start == hash || (!is_assignment && !contains(".[(", rest.substr(0, 1)) && rest.front() != ',')) return rest;
    if (trim(code) == "," && hash != std::string_view::npos) return line.substr(hash);
  }
  return {};
}

}  // namespace

ShapeComment shape_comment(std::string_view text, std::string_view name) {
  const std::vector<std::string_view> lines = split(text, '\n');
  const auto indent = [&](std::size_t index) { return lines[index].find_first_not_of(" \t"); };
  for (std::size_t index = 0; index < lines.size(); ++index) {
    std::string words = to_lower(said_of(lines[index], name));
    if (words.empty()) continue;
    if (index + 1 < lines.size() && indent(index + 1) > indent(index) && !contains(lines[index + 1], "="))
      words += " " + to_lower(trim(lines[index + 1]));
    if (Axes axes = axes_in(words); !axes.empty()) return {std::move(axes), std::move(words)};
  }
  return {};
}

}  // namespace kettlecorn::mine
